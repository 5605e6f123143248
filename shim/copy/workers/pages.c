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
#define PAGES_PER_CALL 64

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

bool pages_populate(const char *start, size_t bytes, enum access access)
{
    size_t lead = (uintptr_t)start % (size_t)getpagesize();
    int advice = access == ACCESS_WRITE ? ADVICE_POPULATE_WRITE : ADVICE_POPULATE_READ;
    return madvise((char *)start - lead, lead + bytes, advice) == 0;
}

/* Has the kernel copy one byte of each page, to or from a scratch buffer. The calls that it uses
 * copy between the caller's memory and another process's, here this one's too. The pages are given
 * as the caller's, which the kernel simply accesses. For the other's, as for the advice above, it
 * takes a page table's lock for each page, and workers on neighbouring items would queue. */
static bool probe_each_page(const char *memory, size_t size, const char *new_bytes)
{
    enum access access = new_bytes ? ACCESS_WRITE : ACCESS_READ;
    size_t page = (size_t)getpagesize();
    char scratch[PAGES_PER_CALL] = {0};
    struct iovec bytes[PAGES_PER_CALL];
    const struct iovec remote = {scratch, sizeof scratch};
    long call = access == ACCESS_WRITE ? SYS_process_vm_readv : SYS_process_vm_writev;
    long self = syscall(SYS_gettid);
    for (uintptr_t at = (uintptr_t)memory, end = at + size; at < end;) {
        long count = 0;
        for (; count < PAGES_PER_CALL && at < end; at += page - at % page) {
            if (new_bytes)
                scratch[count] = new_bytes[at - (uintptr_t)memory];
            bytes[count++] = (struct iovec){as_pointer(at), 1};
        }
        long copied = syscall(call, self, bytes, count, &remote, 1L, 0L);
        if (copied < 0 && errno != EFAULT) /* a sandbox refuses the call */
            return pages_populate(memory, size, access);
        if (copied != count)
            return false;
    }
    return true;
}

bool pages_check_read(const char *start, size_t bytes)
{
    return probe_each_page(start, bytes, NULL);
}

bool pages_check_write(char *start, size_t bytes, const char *new_bytes)
{
    return probe_each_page(start, bytes, new_bytes);
}
