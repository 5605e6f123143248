#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/path_pattern.h"
#include "common/ranks.h"
#include "unit.h"

static const char *expand(const char *pattern)
{
    static char path[PATH_MAX];
    const char *problem = path_pattern_expand(pattern, path, sizeof path);
    ck_assert_msg(!problem, "%s", problem);
    return path;
}

START_TEST(every_field_is_filled)
{
    char host[HOST_NAME_MAX + 1];
    char expected[PATH_MAX];
    gethostname(host, sizeof host);
    snprintf(expected, sizeof expected, "/%s/%d-3-job 7-100%%p", host, getpid());
    setenv("RANK", "3", 1);
    setenv("JOB", "job 7", 1);
    ck_assert_str_eq(expand("/%h/%p-%r-%q{JOB}-100%%p"), expected);
}
END_TEST

START_TEST(the_innermost_launcher_gives_the_rank)
{
    clearenv();
    ck_assert_int_eq(ranks_own(), -1);
    ck_assert_str_eq(expand("/%r"), "/0");
    setenv("SLURM_PROCID", "1", 1);
    ck_assert_int_eq(ranks_own(), 1);
    setenv("PMI_RANK", "2", 1);
    ck_assert_int_eq(ranks_own(), 2);
    setenv("OMPI_COMM_WORLD_RANK", "3", 1);
    setenv("RANK", "../4", 1);
    ck_assert_int_eq(ranks_own(), 3);
    setenv("RANK", "4", 1);
    ck_assert_int_eq(ranks_own(), 4);
}
END_TEST

static const char *const values[][3] = {
    {"/out/%q{V}/r", "../../etc", "/out/_._.._etc/r"},
    {"/out/%q{V}/r", "..", "/out/_./r"},
    {"/out/.%q{V}/r", ".", "/out/._/r"},
    {"/out/.%q{V}./r", "", "/out/.unset./r"},
    {"/out/%q{V}", "a\nb%p", "/out/a_b%p"},
    {"%q{V}/r", "/etc", "/_etc/r"},
    {"%q{NOT_SET}/r", "", "/unset/r"},
};

START_TEST(a_value_stays_within_one_name)
{
    ck_assert_int_eq(chdir("/"), 0);
    setenv("V", values[_i][1], 1);
    ck_assert_str_eq(expand(values[_i][0]), values[_i][2]);
}
END_TEST

START_TEST(paths_become_absolute)
{
    ck_assert_int_eq(chdir("/dev"), 0);
    setenv("HOME", "/home/100%p", 1);
    ck_assert_str_eq(expand("out/r"), "/dev/out/r");
    ck_assert_str_eq(expand("~/r"), "/home/100%p/r");
}
END_TEST

static const char *const malformed[] = {"", "a/", "a%", "%x", "%q", "%qA", "%q{", "%q{A", "%q{}"};

START_TEST(malformed_patterns_are_refused)
{
    char path[PATH_MAX] = "stale";
    ck_assert_ptr_nonnull(path_pattern_check(malformed[_i]));
    ck_assert_ptr_nonnull(path_pattern_expand(malformed[_i], path, sizeof path));
    ck_assert_str_eq(path, "");
}
END_TEST

START_TEST(a_path_is_never_cut_short)
{
    char path[5];
    ck_assert_ptr_null(path_pattern_expand("/abc", path, sizeof path));
    ck_assert_ptr_nonnull(path_pattern_expand("/abcd", path, sizeof path));
}
END_TEST

START_TEST(folders_are_created)
{
    ck_assert_int_eq(chdir(unit_folder()), 0);
    ck_assert_int_eq(path_pattern_make_parents(expand("a//b/report")), 0);
    ck_assert_int_eq(path_pattern_make_parents("a/b/report"), 0);
    ck_assert_int_eq(access("a/b/.", F_OK), 0);
    ck_assert_int_ne(access("a/b/report", F_OK), 0);
    unit_write_file("file", "");
    ck_assert_int_eq(path_pattern_make_parents("file/report"), ENOTDIR);
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("path");
    tcase_add_test(tests, every_field_is_filled);
    tcase_add_test(tests, the_innermost_launcher_gives_the_rank);
    tcase_add_loop_test(tests, a_value_stays_within_one_name, 0, COUNT_OF(values));
    tcase_add_test(tests, paths_become_absolute);
    tcase_add_loop_test(tests, malformed_patterns_are_refused, 0, COUNT_OF(malformed));
    tcase_add_test(tests, a_path_is_never_cut_short);
    tcase_add_test(tests, folders_are_created);
    return unit_run("path_pattern", tests);
}
