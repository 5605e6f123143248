/* memcpy and memmove, for libraries that fill their own pinned buffers with one call. Every caller
 * in the process comes here, so the usual path is two comparisons and a jump into glibc, which
 * costs pure Python under 0.1%. Any thread, signal handlers included; no lock. */
#include <pthread.h>

#include "common/relaxed.h"
#include "copy/pinned_memcpy.h"
#include "hooks/scope.h"

/* A sanitizer calls these before it is ready itself. */
#define UNINSTRUMENTED __attribute__((no_sanitize("address", "thread", "undefined")))

/* glibc's memmove under a name that is not overridden, so no look-up is needed. Always called
 * through this volatile pointer: a compiler would turn a direct call back into memmove, which is
 * this file's. NULL until the dynamic loader has relocated the library. */
void *checked_memmove(void *to, const void *from, size_t bytes,
                      size_t room) __asm__("__memmove_chk");
__attribute__((section(".data.rel.ro"))) /* away from data that threads write */
static __typeof__(checked_memmove) *const volatile glibc_memmove = checked_memmove;

/* Another library's ifunc resolver can call memcpy before then. */
UNINSTRUMENTED static void *move_bytewise(volatile char *to, const char *from, size_t bytes)
{
    bool goes_up = (uintptr_t)to < (uintptr_t)from;
    for (size_t i = 0; i < bytes; i++) {
        size_t at = goes_up ? i : bytes - 1 - i;
        to[at] = from[at];
    }
    return (void *)to;
}

/* A signal handler that forked, or left by longjmp, would abandon workers that are still writing.
 * So signals and cancellation wait for a shared copy, as they do for a system call. glibc's copy
 * runs outside all that: a handler may call CUDA from it, or never return. */
__attribute__((noinline)) static void *move_large(void *to, const void *from, size_t bytes)
{
    struct pinned_memcpy copy = {0};
    sigset_t blocked = thread_asynchronous_signals();
    sigset_t previous;
    int cancel_state;
    bool is_done = false;
    pthread_sigmask(SIG_BLOCK, &blocked, &previous);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    if (scope_enter()) {
        is_done = pinned_memcpy_try(&copy, to, from, bytes);
        scope_leave(CUDA_SUCCESS);
    }
    pthread_setcancelstate(cancel_state, NULL);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (!is_done) {
        glibc_memmove(to, from, bytes, SIZE_MAX);
        pinned_memcpy_end(&copy);
    }
    return to;
}

UNINSTRUMENTED __attribute__((noinline)) static void *move_rarely(void *to, const void *from,
                                                                  size_t bytes)
{
    if (!glibc_memmove)
        return move_bytewise(to, from, bytes);
    size_t threshold = 0;
    if (!atomic_compare_exchange_strong(&pinned_memcpy_threshold.bytes, &threshold, SIZE_MAX) &&
        bytes >= threshold)
        return move_large(to, from, bytes);
    return glibc_memmove(to, from, bytes, SIZE_MAX);
}

/* Types that may lie anywhere and alias anything. */
#define LOOSE __attribute__((aligned(1), may_alias))
typedef uint16_t LOOSE bytes_2;
typedef uint32_t LOOSE bytes_4;
typedef uint64_t LOOSE bytes_8;
typedef char __attribute__((vector_size(16), aligned(1), may_alias)) bytes_16;

/* Moves one to two of a type as its first and its last. Both are loaded first, so overlap is safe.
 */
// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a type
#define MOVE_ENDS(type, to, from, bytes)                                                           \
    do {                                                                                           \
        type first = *(const type *)(from);                                                        \
        type last = *(const type *)((const char *)(from) + (bytes) - sizeof(type));                \
        *(type *)(to) = first;                                                                     \
        *(type *)((char *)(to) + (bytes) - sizeof(type)) = last;                                   \
    } while (0)
// NOLINTEND(bugprone-macro-parentheses)

/* Old programs expect memcpy to allow overlap, and glibc's x86-64 versions all do. */
__attribute__((visibility("default"))) void *hook_memmove(void *to, const void *from,
                                                          size_t bytes) __asm__("memmove");
__asm__(".globl memcpy\n.set memcpy, memmove");

UNINSTRUMENTED __attribute__((aligned(64))) void *hook_memmove(void *to, const void *from,
                                                               size_t bytes)
{
    if (__builtin_expect(bytes > 2 * sizeof(bytes_16), 1)) {
        if (__builtin_expect(bytes >= relaxed_load(&pinned_memcpy_threshold.bytes), 0))
            return move_rarely(to, from, bytes);
        return glibc_memmove(to, from, bytes, SIZE_MAX);
    }
    /* Most of an interpreter's calls are this short, and the second jump costs Python nearly 1%. */
    if (bytes >= sizeof(bytes_16))
        MOVE_ENDS(bytes_16, to, from, bytes);
    else if (bytes >= sizeof(bytes_8))
        MOVE_ENDS(bytes_8, to, from, bytes);
    else if (bytes >= sizeof(bytes_4))
        MOVE_ENDS(bytes_4, to, from, bytes);
    else if (bytes >= sizeof(bytes_2))
        MOVE_ENDS(bytes_2, to, from, bytes);
    else if (bytes)
        *(char *)to = *(const char *)from;
    return to;
}
