#include "common/safe_read.h"

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/numbers.h"
#include "common/thread.h"

bool safe_read(void *to, uintptr_t from, size_t size)
{
    /* The process's own id stops working if its main thread ends before the others. */
    static THREAD_LOCAL pid_t tid;
    if (!tid)
        tid = (pid_t)syscall(SYS_gettid);
    struct iovec local = {to, size};
    struct iovec remote = {as_pointer(from), size};
    return process_vm_readv(tid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

uintptr_t safe_read_word(uintptr_t from)
{
    uintptr_t word;
    return safe_read(&word, from, sizeof word) ? word : 0;
}
