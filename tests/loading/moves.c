/* memcpy and memmove at work: small and large, overlapping or not, with pinned memory.
 * Prints "same". */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../support/cuda_api.h"
#include "../support/pattern.h"

#define BYTES (4 * MIB + 77)
#define ROOM (2 * BYTES + 64)

typedef void *move_fn(void *to, const void *from, size_t bytes);

/* Checks the bytes on either side too. */
static void check(move_fn *volatile move, char *to, char *from, size_t bytes)
{
    pattern_fill(from, bytes, bytes + (uintptr_t)to);
    char before = to[-1];
    char after = to[bytes];
    if (move(to, from, bytes) != to || !pattern_matches(to, bytes, bytes + (uintptr_t)to) ||
        to[-1] != before || to[bytes] != after) {
        printf("wrong: %zu bytes from %p to %p\n", bytes, (void *)from, (void *)to);
        exit(EXIT_FAILURE);
    }
}

int main(void)
{
    static char pageable[ROOM];
    for (size_t bytes = 0; bytes < 300; bytes++) {
        check(memcpy, pageable + 1000 + bytes % 7, pageable + 1, bytes);
        check(memmove, pageable + 5, pageable + 1 + bytes % 9, bytes);
    }
    cuda_start(0);
    char *pinned = memset(cuda_pinned_alloc(ROOM), 0, ROOM);
    check(memcpy, pinned + 3, pageable + 1, BYTES);
    check(memmove, pageable + 33, pinned + 2, BYTES);
    check(memcpy, pinned + 1 + BYTES, pinned + 1, BYTES);
    check(memmove, pinned + BYTES, pinned + 1, BYTES);
    check(memmove, pinned + 1, pinned + BYTES, BYTES);
    check(memmove, pinned + 2, pinned + 1, BYTES);
    check(memmove, pinned + 1, pinned + 2, BYTES);
    puts("same");
    return EXIT_SUCCESS;
}
