#include "copy/workers/pages.h"

#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/numbers.h"

/* Linux 5.14 added these, and older headers lack them. */
#define ADVICE_POPULATE_READ 22
#define ADVICE_POPULATE_WRITE 23
#define PAGES_PER_CALL 32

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

bool pages_have_handler(void)
{
    return has_handler(SIGSEGV) || has_handler(SIGBUS);
}

/* Has the kernel copy one byte of each page: to a scratch buffer, or for a write onto itself. */
static bool touch_through_kernel(uintptr_t start, uintptr_t end, enum access access)
{
    size_t page = (size_t)getpagesize();
    char scratch[PAGES_PER_CALL];
    struct iovec bytes[PAGES_PER_CALL];
    const struct iovec to_scratch = {scratch, sizeof scratch};
    bool writes = access == ACCESS_WRITE;
    while (start < end) {
        long count = 0;
        for (; count < PAGES_PER_CALL && start < end; start += page - start % page)
            bytes[count++] = (struct iovec){as_pointer(start), 1};
        if (syscall(SYS_process_vm_readv, syscall(SYS_gettid), writes ? bytes : &to_scratch,
                    writes ? count : 1L, bytes, count, 0L) != count)
            return false;
    }
    return true;
}

bool pages_populate(const char *start, size_t bytes, enum access access)
{
    size_t lead = (uintptr_t)start % (size_t)getpagesize();
    int advice = access == ACCESS_WRITE ? ADVICE_POPULATE_WRITE : ADVICE_POPULATE_READ;
    return madvise((char *)start - lead, lead + bytes, advice) == 0;
}

bool pages_fault_in(const char *start, size_t bytes, enum access access)
{
    /* EINVAL stands both for a protected page and for a kernel that lacks the advice. */
    return pages_populate(start, bytes, access) ||
           (errno == EINVAL &&
            touch_through_kernel((uintptr_t)start, (uintptr_t)start + bytes, access));
}
