#include "copy/workers/pages.h"

#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "common/numbers.h"

/* Linux 5.14 added these, and older headers lack them. */
#define ADVICE_POPULATE_READ 22
#define ADVICE_POPULATE_WRITE 23
#define PAGES_PER_CALL 64

#if defined(__x86_64__)
#define FEATURES_LEAF 7
#define KERNEL_ENABLES_KEYS (1U << 4)
#define RIGHTS_TO_KEY_ZERO_ALONE 0x55555554U /* what Linux gives a new process */

static bool has_protection_keys; /* constant after pages_start */

void pages_start(void)
{
    unsigned eax, ebx, ecx, edx;
    has_protection_keys =
        __get_cpuid_count(FEATURES_LEAF, 0, &eax, &ebx, &ecx, &edx) && ecx & KERNEL_ENABLES_KEYS;
}

__attribute__((target("pku"))) static bool has_opened_a_key(void)
{
    return has_protection_keys && __builtin_ia32_rdpkru() != RIGHTS_TO_KEY_ZERO_ALONE;
}
#else
void pages_start(void)
{
}

static bool has_opened_a_key(void)
{
    return false;
}
#endif

/* Asks the kernel, since a JVM or a sanitizer hides its own handler from sigaction. */
static bool has_handler(int signal)
{
    struct {
        sighandler_t handler;
        uint64_t flags, restorer, mask;
    } action = {0};
    return syscall(SYS_rt_sigaction, signal, NULL, &action, sizeof action.mask) != 0 ||
           (action.handler != SIG_DFL && action.handler != SIG_IGN);
}

bool pages_need_checking(void)
{
    return has_opened_a_key() || has_handler(SIGSEGV) || has_handler(SIGBUS);
}

bool pages_populate(const char *start, size_t bytes, enum access access)
{
    size_t lead = (uintptr_t)start % (size_t)getpagesize();
    int advice = access == ACCESS_WRITE ? ADVICE_POPULATE_WRITE : ADVICE_POPULATE_READ;
    return madvise((char *)start - lead, lead + bytes, advice) == 0;
}

static bool populate_rows(const struct layout *memory, size_t at, size_t end, enum access access)
{
    size_t page = (size_t)getpagesize();
    for (uintptr_t done = 0; at < end;) {
        uintptr_t address = layout_address(memory, at);
        size_t run = min_u64(end - at, layout_run(memory, at));
        if (address + run > done && !pages_populate(as_pointer(address), run, access))
            return false;
        done = address + run + -(address + run) % page;
        at += run;
    }
    return true;
}

/* Has the kernel copy one byte of each page, to or from a scratch buffer. The calls that it uses
 * copy between the caller's memory and another process's, here this one's too. The pages are given
 * as the caller's, which the kernel simply accesses. For the other's, as for the advice above, it
 * takes a page table's lock for each page, and workers on neighbouring items would queue. */
static bool probe_each_page(const struct layout *memory, size_t start, size_t size,
                            const char *new_bytes)
{
    enum access access = new_bytes ? ACCESS_WRITE : ACCESS_READ;
    size_t page = (size_t)getpagesize();
    char scratch[PAGES_PER_CALL] = {0};
    struct iovec bytes[PAGES_PER_CALL];
    const struct iovec remote = {scratch, sizeof scratch};
    long call = access == ACCESS_WRITE ? SYS_process_vm_readv : SYS_process_vm_writev;
    long self = syscall(SYS_gettid);
    uintptr_t page_end = 0; /* of the last one taken; narrow rows share their pages */
    for (size_t at = start, end = start + size; at < end;) {
        long count = 0;
        while (count < PAGES_PER_CALL && at < end) {
            uintptr_t address = layout_address(memory, at);
            if (address >= page_end) {
                page_end = address + page - address % page;
                if (new_bytes)
                    scratch[count] = new_bytes[at - start];
                bytes[count++] = (struct iovec){as_pointer(address), 1};
            }
            at += min_u64(layout_run(memory, at), page_end - address);
        }
        long copied = syscall(call, self, bytes, count, &remote, 1L, 0L);
        if (copied < 0 && errno != EFAULT) /* a sandbox refuses the call */
            return populate_rows(memory, start, end, access);
        if (copied != count)
            return false;
    }
    return true;
}

bool pages_check_read(const struct layout *memory, size_t start, size_t bytes)
{
    return probe_each_page(memory, start, bytes, NULL);
}

bool pages_check_write(const struct layout *memory, size_t start, size_t bytes,
                       const char *new_bytes)
{
    return probe_each_page(memory, start, bytes, new_bytes);
}
