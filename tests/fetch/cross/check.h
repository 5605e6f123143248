/* As much of Check as the fetch's suites use, for a processor for which it is not installed. The
 * tests run at once and in one process, and the first failure ends it. */
#ifndef FEEDSHIM_TESTS_FETCH_CROSS_CHECK_H
#define FEEDSHIM_TESTS_FETCH_CROSS_CHECK_H

#include <err.h>
#include <string.h>

typedef struct TCase TCase;

#define START_TEST(name) static void name(int _i __attribute__((unused)))
#define tcase_create(name) NULL
#define tcase_add_test(tests, test) test(0)
#define tcase_add_loop_test(tests, test, first, end)                                               \
    for (int i = first; i < (end); i++)                                                            \
    test(i)

#define ck_assert_msg(holds, ...) ((holds) ? (void)0 : errx(1, __VA_ARGS__))
#define ck_assert(holds) ck_assert_msg(holds, "%s:%d: %s", __FILE__, __LINE__, #holds)
#define ck_assert_int_gt(a, b) ck_assert((a) > (b))
#define ck_assert_mem_eq(a, b, size) ck_assert(memcmp(a, b, size) == 0)

#endif
