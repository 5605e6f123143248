#include "common/top_k.h"
#include "unit.h"

#define CAPACITY 3

struct item {
    char name;
    uint64_t key;
};

/* Inserts items named a, b, c... with these one-digit keys, and lists the names that are kept. */
static const char *kept(const char *keys)
{
    static char names[CAPACITY + 1];
    struct item items[CAPACITY];
    size_t count = 0;
    for (int i = 0; keys[i]; i++) {
        struct item item = {(char)('a' + i), (uint64_t)(keys[i] - '0')};
        count =
            top_k_insert(items, count, CAPACITY, &item, sizeof item, offsetof(struct item, key));
    }
    for (size_t i = 0; i < count; i++)
        names[i] = items[i].name;
    names[count] = '\0';
    return names;
}

START_TEST(the_largest_are_kept_in_order)
{
    ck_assert_str_eq(kept("01"), "ba");
    ck_assert_str_eq(kept("51937"), "cea");
    ck_assert_str_eq(kept("9871"), "abc");
}

START_TEST(of_equal_keys_the_earlier_stays_ahead)
{
    ck_assert_str_eq(kept("5555"), "abc");
    ck_assert_str_eq(kept("1551"), "bca");
}

int main(void)
{
    TCase *tests = tcase_create("top_k");
    tcase_add_test(tests, the_largest_are_kept_in_order);
    tcase_add_test(tests, of_equal_keys_the_earlier_stays_ahead);
    return unit_run("top_k", tests);
}
