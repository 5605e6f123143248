#include "stats/records/process.h"

#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/sysfs.h"
#include "common/text.h"
#include "stats/records/rank.h"

#define STAT_FIELD_STARTTIME 22

static pid_t pid;
static bool is_python;
static uint64_t started_ns, started_unix_ms;
static report_NAME host, program, script;
static report_REASON stood_down;
static atomic_bool has_stood_down;

static uint64_t age_ns(void)
{
    char stat[1024];
    sysfs_read(stat, sizeof stat, "/proc/self/stat");
    const char *field = strrchr(stat, ')');
    for (int number = 2; field && number < STAT_FIELD_STARTTIME; number++)
        field = strchr(field + 1, ' ');
    long ticks_per_s = sysconf(_SC_CLK_TCK);
    if (!field || ticks_per_s <= 0)
        return 0;
    uint64_t born_ns = strtoull(field, NULL, 10) * (NS_PER_S / (uint64_t)ticks_per_s);
    uint64_t now_ns = clock_read_ns(CLOCK_BOOTTIME);
    return now_ns > born_ns ? now_ns - born_ns : 0;
}

static const char *next_word(const char *word)
{
    return word + strlen(word) + 1;
}

/* `word` starts Python's arguments, which end with an empty one. Gives the script or the module
 * after -m, and nothing for -c, whose code may hold secrets. */
static const char *find_script(const char *word)
{
    for (; word[0] == '-'; word = next_word(word)) {
        if (word[1] == '\0')
            return "";
        if (strcmp(word, "--check-hash-based-pycs") == 0 && *next_word(word))
            word = next_word(word);
        const char *option = word[1] == '-' ? NULL : strpbrk(word, "cmWX");
        if (!option)
            continue;
        if (*option == 'c')
            return "";
        if (*option == 'm')
            return option[1] ? option + 1 : next_word(word);
        if (!option[1] && *next_word(word))
            word = next_word(word);
    }
    return basename(word);
}

static void note_names(void)
{
    static char text[PATH_MAX];
    ssize_t length = readlink("/proc/self/exe", text, sizeof text - 1);
    is_python = length > 0 && strncmp(basename(text), "python", strlen("python")) == 0;
    /* Not argv[0] if it can be helped: programs write their state and arguments there. */
    text_set(program, sizeof program, length > 0 ? basename(text) : program_invocation_short_name);
    memset(text, 0, sizeof text);
    if (is_python && sysfs_read(text, sizeof text - 2, "/proc/self/cmdline"))
        text_set(script, sizeof script, find_script(next_word(text)));
    if (gethostname(host, sizeof host - 1) != 0)
        host[0] = '\0';
}

void process_start(void)
{
    pid = getpid();
    rank_read_variables();
    uint64_t age = age_ns();
    started_ns = clock_now_ns() - age;
    started_unix_ms = (clock_read_ns(CLOCK_REALTIME) - age) / NS_PER_MS;
    note_names();
}

bool process_is_original(void)
{
    return getpid() == pid;
}

bool process_is_python(void)
{
    return is_python;
}

void process_note_stood_down(const char *culprit)
{
    text_set(stood_down, sizeof stood_down, culprit);
    has_stood_down = true;
}

void process_fill(struct report *report, uint64_t first_launch_ns)
{
    int rank = rank_get();
    report->pid = (uint64_t)pid;
    report->rank = rank < 0 ? REPORT_UNSET : (uint64_t)rank;
    memcpy(report->host, host, sizeof host);
    memcpy(report->program, program, sizeof program);
    memcpy(report->script, script, sizeof script);
    if (has_stood_down)
        memcpy(report->stood_down, stood_down, sizeof stood_down);
    report->started_unix_ms = started_unix_ms;
    report->elapsed_ns = clock_now_ns() - started_ns;
    report->startup_ns = first_launch_ns ? first_launch_ns - started_ns : report->elapsed_ns;
}
