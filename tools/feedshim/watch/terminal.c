#include "watch/terminal.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/numbers.h"

/* The alternate screen, with the cursor hidden and no wrapping at the margin. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"

static volatile sig_atomic_t ending_signal, must_stop, must_redraw;
static bool has_screen, has_keys;
static struct termios modes_before;

static void note_signal(int signal)
{
    if (signal == SIGTSTP)
        must_stop = true;
    else if (signal == SIGWINCH || signal == SIGCONT)
        must_redraw = true;
    else
        ending_signal = signal;
}

/* One that was ignored, as under nohup, stays so. Those that end the watch interrupt a write to a
 * pipe that nobody reads. */
static void catch_signal(int signal, int flags)
{
    struct sigaction before;
    if (sigaction(signal, NULL, &before) == 0 && before.sa_handler != SIG_IGN)
        sigaction(signal, &(struct sigaction){.sa_handler = note_signal, .sa_flags = flags}, NULL);
}

static bool is_in_background(void)
{
    pid_t foreground = tcgetpgrp(STDOUT_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

static void enter(void)
{
    has_screen = true;
    has_keys = tcgetattr(STDIN_FILENO, &modes_before) == 0;
    if (has_keys) {
        struct termios modes = modes_before;
        modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
        modes.c_cc[VMIN] = 1;
        modes.c_cc[VTIME] = 0;
        tcsetattr(STDIN_FILENO, TCSANOW, &modes);
    }
    fputs(ENTER, stdout);
}

static void leave(void)
{
    if (has_screen) {
        fputs(LEAVE, stdout);
        fflush(stdout);
    }
    if (has_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &modes_before);
    has_screen = has_keys = false;
}

bool terminal_start(void)
{
    static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM};
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++)
        catch_signal(endings[i], 0);
    const char *kind = getenv("TERM");
    if (!isatty(STDOUT_FILENO) || (kind && strcmp(kind, "dumb") == 0) || is_in_background())
        return false;
    static char frame[1 << 16]; /* so that a screen is one write */
    setvbuf(stdout, frame, _IOFBF, sizeof frame);
    catch_signal(SIGTSTP, SA_RESTART);
    catch_signal(SIGCONT, SA_RESTART);
    catch_signal(SIGWINCH, SA_RESTART);
    enter();
    return true;
}

int terminal_end(void)
{
    leave();
    return ending_signal;
}

struct size terminal_size(void)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    return (struct size){size.ws_col ? size.ws_col : 80, size.ws_row ? size.ws_row : 24};
}

void terminal_draw(const char *lines)
{
    /* Each line is cleared before it is written: afterwards, that would take its last column. */
    unsigned line = 1;
    for (; has_screen && *lines; line++) {
        size_t length = strcspn(lines, "\n");
        printf("\033[%uH\033[K%.*s", line, (int)length, lines);
        lines += length + (lines[length] == '\n');
    }
    if (has_screen && line <= terminal_size().lines)
        printf("\033[%uH\033[J", line);
    fflush(stdout);
}

static enum event read_key(void)
{
    static const struct {
        const char *keys;
        enum event event;
    } bindings[] = {
        {"q", EVENT_QUIT},          {"k", EVENT_UP},        {"\033[A", EVENT_UP},
        {"j", EVENT_DOWN},          {"\033[B", EVENT_DOWN}, {"b", EVENT_PAGE_UP},
        {"\033[5~", EVENT_PAGE_UP}, {" ", EVENT_PAGE_DOWN}, {"\033[6~", EVENT_PAGE_DOWN},
    };
    char keys[8] = "";
    if (read(STDIN_FILENO, keys, 1) != 1)
        return EVENT_QUIT;
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    for (size_t length = 1; keys[0] == '\033' && length < sizeof keys - 1; length++)
        if (poll(&input, 1, 0) != 1 || read(STDIN_FILENO, keys + length, 1) != 1 ||
            (length > 1 && keys[length] >= '@')) /* the sequence's last byte */
            break;
    for (size_t i = 0; i < sizeof bindings / sizeof *bindings; i++)
        if (strcmp(keys, bindings[i].keys) == 0)
            return bindings[i].event;
    return EVENT_REDRAW;
}

static void stop(void)
{
    must_stop = false;
    leave();
    signal(SIGTSTP, SIG_DFL);
    raise(SIGTSTP);
    catch_signal(SIGTSTP, SA_RESTART);
    must_redraw = true;
}

enum event terminal_wait(uint64_t until_ns)
{
    for (;;) {
        if (must_stop)
            stop();
        if (ending_signal)
            return EVENT_QUIT;
        if (must_redraw) {
            must_redraw = false;
            if (!has_screen && !is_in_background()) /* after `bg` it goes on unseen */
                enter();
            return EVENT_REDRAW;
        }
        uint64_t left_ns = excess_u64(until_ns, clock_now_ns());
        struct pollfd input = {.fd = has_keys ? STDIN_FILENO : -1, .events = POLLIN};
        /* In short turns, for a signal that comes just before the call. */
        int ready = poll(&input, 1, (int)min_u64((left_ns + NS_PER_MS - 1) / NS_PER_MS, 250));
        if (ready > 0)
            return read_key();
        if (ready == 0 && clock_now_ns() >= until_ns)
            return EVENT_TIME;
    }
}
