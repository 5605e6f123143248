#include "common/units.h"
#include "unit.h"

static const struct {
    const char *text;
    uint64_t bytes;
} sizes[] = {
    {"0", 0},
    {"4096", 4096},
    {"010", 10},
    {"+1k", 1024},
    {"12 B", 12},
    {"64M", 64 << 20},
    {"64 MiB", 64 << 20},
    {"64mb", 64 << 20},
    {"64Mi", 64 << 20},
    {"1.5G", 3 << 29},
    {".5k", 512},
    {"0.1K", 102},
    {"0.99999999999999999999999999K", 1023},
    {"2T", UINT64_C(2) << 40},
    {"15.5E", UINT64_C(31) << 59},
    {"18446744073709551615", UINT64_MAX},
};

START_TEST(sizes_parse)
{
    uint64_t bytes = 1;
    ck_assert_int_eq(units_parse_size(sizes[_i].text, &bytes), UNITS_OK);
    ck_assert_uint_eq(bytes, sizes[_i].bytes);
}
END_TEST

static const struct {
    const char *text;
    enum units_status status;
} bad_sizes[] = {
    {"", UNITS_MALFORMED},     {"M", UNITS_MALFORMED},
    {"64X", UNITS_MALFORMED},  {"64MM", UNITS_MALFORMED},
    {"1,5G", UNITS_MALFORMED}, {"1.5", UNITS_MALFORMED},
    {"0x10", UNITS_MALFORMED}, {"1e6", UNITS_MALFORMED},
    {"6 4M", UNITS_MALFORMED}, {"-", UNITS_MALFORMED},
    {"-1", UNITS_NEGATIVE},    {"-.5G", UNITS_NEGATIVE},
    {"16E", UNITS_OVERFLOW},   {"18446744073709551616", UNITS_OVERFLOW},
};

START_TEST(bad_sizes_are_told_apart)
{
    uint64_t bytes = 7;
    ck_assert_int_eq(units_parse_size(bad_sizes[_i].text, &bytes), bad_sizes[_i].status);
    ck_assert_uint_eq(bytes, 7);
}
END_TEST

START_TEST(counts_are_whole_numbers)
{
    uint64_t count = 0;
    ck_assert_int_eq(units_parse_count("12", &count), UNITS_OK);
    ck_assert_int_eq(units_parse_count("1.5", &count), UNITS_MALFORMED);
    ck_assert_int_eq(units_parse_count("4k", &count), UNITS_MALFORMED);
    ck_assert_int_eq(units_parse_count("-4", &count), UNITS_NEGATIVE);
    ck_assert_uint_eq(count, 12);
}
END_TEST

START_TEST(sizes_print)
{
    ck_assert_str_eq(units_size(0).text, "0 B");
    ck_assert_str_eq(units_size(1023).text, "1023 B");
    ck_assert_str_eq(units_size((1 << 20) - 1).text, "1 MiB");
    ck_assert_str_eq(units_size(3 << 29).text, "1.5 GiB");
    ck_assert_str_eq(units_size(UINT64_MAX).text, "16 EiB");
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("units");
    tcase_add_loop_test(tests, sizes_parse, 0, COUNT_OF(sizes));
    tcase_add_loop_test(tests, bad_sizes_are_told_apart, 0, COUNT_OF(bad_sizes));
    tcase_add_test(tests, counts_are_whole_numbers);
    tcase_add_test(tests, sizes_print);
    return unit_run("units", tests);
}
