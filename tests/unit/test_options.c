#include <string.h>

#include "common/options.h"
#include "unit.h"

static struct options options;
static struct option_error error;

static bool parse(const char *name, const char *text)
{
    const struct option_row *row = option_suggest(name);
    ck_assert_ptr_nonnull(row);
    return option_parse(row, text, &options, &error);
}

START_TEST(every_default_is_valid)
{
    const struct option_row *row = &option_rows[_i];
    ck_assert_msg(option_parse(row, row->default_text, &options, &error), "%s", error.text);
}
END_TEST

static const char *const wrapped[] = {"32M", " 32 MiB ", "\"32mb\"", "'32M'\r", "\t\" 32M \"\r\n"};

START_TEST(env_file_leftovers_are_ignored)
{
    ck_assert(parse("POOL_SIZE", wrapped[_i]));
    ck_assert_uint_eq(options.pool_size, 32 << 20);
}
END_TEST

static const char *const unset[] = {"", "  ", "\r", "\"\"", "auto", "AUTO", "default"};

START_TEST(empty_and_auto_mean_the_default)
{
    ck_assert(parse("POOL_SIZE", unset[_i]) && parse("THREADS", unset[_i]));
    ck_assert(parse("MODE", unset[_i]) && parse("REPORT", unset[_i]) && parse("JSON", unset[_i]));
    ck_assert_uint_eq(options.pool_size, 64 << 20);
    ck_assert_uint_eq(options.threads, OPTION_AUTO);
    ck_assert_int_eq(options.mode, MODE_ON);
    ck_assert_str_eq(options.report, "stderr");
    ck_assert_str_eq(options.json, "");
}
END_TEST

START_TEST(words_have_their_usual_spellings)
{
    ck_assert(parse("MODE", "ON") && options.mode == MODE_ON);
    ck_assert(parse("MODE", "0") && options.mode == MODE_OFF);
    ck_assert(parse("MODE", "1") && options.mode == MODE_ON);
    ck_assert(parse("MODE", "Observe") && options.mode == MODE_OBSERVE);
    ck_assert(parse("MODE", "eager") && options.mode == MODE_EAGER);
    ck_assert(parse("SHARED_MEMCPY", "yes") && options.shared_memcpy);
    ck_assert(parse("SHARED_MEMCPY", "False") && !options.shared_memcpy);
    ck_assert(parse("LOG", "1") && options.log == LOG_LEVEL_INFO);
    ck_assert(parse("LOG", "off") && options.log == LOG_LEVEL_NONE);
    ck_assert(parse("ALLOC_CACHE", "1k") && parse("ALLOC_CACHE", "off") && !options.alloc_cache);
}
END_TEST

START_TEST(paths_and_destinations)
{
    ck_assert(parse("REPORT", "NONE") && parse("JSON", "\"My Runs/%r.json\"\r"));
    ck_assert_str_eq(options.report, "none");
    ck_assert_str_eq(options.json, "My Runs/%r.json");
    ck_assert(parse("RUN_DIR", "/tmp/100%/run "));
    ck_assert_str_eq(options.run_dir, "/tmp/100%/run ");
    ck_assert(parse("REPORT", "/dev/stderr") && parse("JSON", "0"));
    ck_assert_str_eq(options.report, "stderr");
    ck_assert_str_eq(options.json, "");
}
END_TEST

static const struct {
    const char *name, *text, *cause;
} refused[] = {
    {"MODE", "fast", "on|observe|off|eager"},
    {"MODE", "on 1", "expected"},
    {"MODE", "\"on'", "expected"},
    {"POOL_SIZE", "-1", "negative"},
    {"POOL_SIZE", "lots", "a size such as"},
    {"POOL_SIZE", "99999999999999999999999", "limit of 1 TiB"},
    {"MIN_COPY", "18446744073709551615", "limit of 1 TiB"},
    {"CHUNK_SIZE", "255", "minimum of 256 B"},
    {"THREADS", "257", "limit of 256"},
    {"THREADS", "2.5", "whole number"},
    {"REPORT", "stdout", "stdout"},
    {"JSON", "1", "file's path"},
    {"JSON", "out/", "folder"},
    {"TRACE", "%z", "%q{VAR}"},
};

START_TEST(bad_values_name_the_cause_and_change_nothing)
{
    struct options before;
    options_load(&options, NULL);
    memcpy(&before, &options, sizeof before);
    ck_assert(!parse(refused[_i].name, refused[_i].text));
    ck_assert_msg(strstr(error.text, refused[_i].cause), "%s", error.text);
    ck_assert_mem_eq(&before, &options, sizeof before);
}
END_TEST

START_TEST(the_longest_path_fits_and_one_more_byte_does_not)
{
    char path[OPTION_PATH_MAX + 1] = {0};
    memset(path, 'x', OPTION_PATH_MAX - 1);
    ck_assert(parse("JSON", path));
    path[OPTION_PATH_MAX - 1] = 'x';
    ck_assert(!parse("JSON", path));
}
END_TEST

static const char *const misspelt[][2] = {
    {"FEEDSHIM_POOLSIZE", "FEEDSHIM_POOL_SIZE"},
    {"FEEDSHIM_THREAD", "FEEDSHIM_THREADS"},
    {"FEEDSHIM_NUM_THREADS", "FEEDSHIM_THREADS"},
    {"FEEDSHIM_MDOE", "FEEDSHIM_MODE"},
    {"FEEDSHIM_LOG_LEVEL", "FEEDSHIM_LOG"},
    {"FEEDSHIM_POOL", "FEEDSHIM_POOL_SIZE"},
    {"FEEDSHIM_json", "FEEDSHIM_JSON"},
    {"chunk-size", "FEEDSHIM_CHUNK_SIZE"},
    {"FEEDSHIM_BANANA", "nothing"},
    {"FEEDSHIM_", "nothing"},
};

START_TEST(near_names_are_suggested)
{
    const struct option_row *row = option_suggest(misspelt[_i][0]);
    ck_assert_str_eq(row ? row->name : "nothing", misspelt[_i][1]);
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("options");
    tcase_add_loop_test(tests, every_default_is_valid, 0, (int)option_row_count);
    tcase_add_loop_test(tests, env_file_leftovers_are_ignored, 0, COUNT_OF(wrapped));
    tcase_add_loop_test(tests, empty_and_auto_mean_the_default, 0, COUNT_OF(unset));
    tcase_add_test(tests, words_have_their_usual_spellings);
    tcase_add_test(tests, paths_and_destinations);
    tcase_add_loop_test(tests, bad_values_name_the_cause_and_change_nothing, 0, COUNT_OF(refused));
    tcase_add_test(tests, the_longest_path_fits_and_one_more_byte_does_not);
    tcase_add_loop_test(tests, near_names_are_suggested, 0, COUNT_OF(misspelt));
    return unit_run("options", tests);
}
