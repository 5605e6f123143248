#include <string.h>

#include "copy/workers/memcpy.h"
#include "unit.h"

#define BUFFER_BYTES 34000
#define PADDING 0x5a

static void check(memcpy_fn *copy, size_t to_offset, size_t from_offset, size_t bytes)
{
    static char from[BUFFER_BYTES];
    static char to[BUFFER_BYTES];
    static char expected[BUFFER_BYTES];
    for (size_t i = 0; i < BUFFER_BYTES; i++)
        from[i] = (char)(i * 7 + i / 251);
    memset(to, PADDING, BUFFER_BYTES);
    memset(expected, PADDING, BUFFER_BYTES);
    memcpy(expected + to_offset, from + from_offset, bytes);
    copy(to + to_offset, from + from_offset, bytes);
    memcpy_fence();
    ck_assert_msg(memcmp(to, expected, BUFFER_BYTES) == 0, "%zu bytes from +%zu to +%zu", bytes,
                  from_offset, to_offset);
}

START_TEST(every_alignment_and_edge_size)
{
    static const size_t sizes[] = {0, 1, 63, 64, 65, 127, 128, 4096, 4097, 16384, 33001};
    memcpy_fn *copies[] = {memcpy_portable, memcpy_streaming(), memcpy_to_shared_cache()};
#if defined(__x86_64__)
    copies[2] = memcpy_cldemote;
#endif
    memcpy_fn *copy = copies[_i] ? copies[_i] : memcpy_portable;
    for (size_t size = 0; size < COUNT_OF(sizes); size++)
        for (size_t offset = 0; offset < 64; offset++)
            check(copy, offset, offset * 5 % 64, sizes[size]);
}

int main(void)
{
    TCase *tests = tcase_create("memcpy");
    tcase_add_loop_test(tests, every_alignment_and_edge_size, 0, 3);
    return unit_run("memcpy", tests);
}
