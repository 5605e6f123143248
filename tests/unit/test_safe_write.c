#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/safe_write.h"
#include "common/text.h"
#include "unit.h"

static int broken_pipe(void)
{
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    close(ends[0]);
    return ends[1];
}

static int new_file(void)
{
    ck_assert_int_eq(chdir(unit_folder()), 0);
    return open("data", O_RDWR | O_CREAT, 0600);
}

START_TEST(a_broken_pipe_raises_no_signal)
{
    signal(SIGPIPE, SIG_DFL);
    int target = broken_pipe();
    errno = EDOM;
    int error = safe_write(target, "x", 1);
    int errno_after = errno;
    ck_assert_int_eq(error, EPIPE);
    ck_assert_int_eq(errno_after, EDOM);
}
END_TEST

START_TEST(the_programs_own_pending_signal_stays)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    raise(SIGPIPE);
    ck_assert_int_eq(safe_write(broken_pipe(), "x", 1), EPIPE);
    sigpending(&signals);
    ck_assert(sigismember(&signals, SIGPIPE));
}
END_TEST

START_TEST(a_file_size_limit_raises_no_signal)
{
    int file = new_file();
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){2, usual.rlim_max});
    int error = safe_write(file, "abcd", 4);
    setrlimit(RLIMIT_FSIZE, &usual);
    ck_assert_int_eq(error, EFBIG);
}
END_TEST

START_TEST(a_pipe_that_fills_up_is_given_up)
{
    static char data[1 << 20];
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    ck_assert_int_eq(safe_write(ends[1], data, sizeof data), EAGAIN);
}
END_TEST

START_TEST(a_file_opened_as_descriptor_2_is_left_alone)
{
    close(STDERR_FILENO);
    ck_assert_int_eq(safe_write_stderr("x", 1), EBADF);
    ck_assert_int_eq(dup2(new_file(), STDERR_FILENO), STDERR_FILENO);
    ck_assert_int_eq(safe_write_stderr("x", 1), EBADF);
    ck_assert_int_eq(lseek(STDERR_FILENO, 0, SEEK_END), 0);
}
END_TEST

static const char *const escapes[][2] = {
    {"plain \xc3\xa9 \xf0\x9f\x98\x80", "plain \xc3\xa9 \xf0\x9f\x98\x80"},
    {"\x1b[2J\r\n\x7f", "\\x1b[2J\\x0d\\x0a\\x7f"},
    {"\xc2\x9b", "\\xc2\\x9b"},          /* CSI */
    {"\xe2\x80\xa8", "\\xe2\\x80\\xa8"}, /* line separator */
    {"\xc0\xaf", "\\xc0\\xaf"},          /* overlong */
    {"\xed\xa0\x80", "\\xed\\xa0\\x80"}, /* surrogate */
    {"\xff cut \xe2\x82", "\\xff cut \\xe2\\x82"},
};

START_TEST(only_displayable_text_passes)
{
    char out[64];
    ck_assert_uint_eq(text_escape(out, sizeof out, escapes[_i][0]), strlen(escapes[_i][1]));
    ck_assert_str_eq(out, escapes[_i][1]);
}
END_TEST

START_TEST(escaping_cuts_between_characters)
{
    char out[4];
    text_escape(out, sizeof out, "ab\xc3\xa9");
    ck_assert_str_eq(out, "ab");
    text_escape(out, sizeof out, "a\n");
    ck_assert_str_eq(out, "a");
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("output");
    tcase_add_test(tests, a_broken_pipe_raises_no_signal);
    tcase_add_test(tests, the_programs_own_pending_signal_stays);
    tcase_add_test(tests, a_file_size_limit_raises_no_signal);
    tcase_add_test(tests, a_pipe_that_fills_up_is_given_up);
    tcase_add_test(tests, a_file_opened_as_descriptor_2_is_left_alone);
    tcase_add_loop_test(tests, only_displayable_text_passes, 0, COUNT_OF(escapes));
    tcase_add_test(tests, escaping_cuts_between_characters);
    return unit_run("safe_write", tests);
}
