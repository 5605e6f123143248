/* Makes the kernel look older or poorer to this process, with seccomp. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "scenario.h"

/* MADV_POPULATE_WRITE is the next number. */
#define ADVICE_POPULATE_READ 22

/* Applies `action` to the call if the masked low half of its argument `index` equals `value`. */
static void filter_call(unsigned call, unsigned index, unsigned mask, unsigned value,
                        unsigned action)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args) + index * 8),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, mask),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {.len = COUNT(steps), .filter = steps};
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

static void fail_call(unsigned call, unsigned index, unsigned mask, unsigned value, unsigned error)
{
    filter_call(call, index, mask, value, SECCOMP_RET_ERRNO | error);
}

void make_mincore_fatal(void)
{
    filter_call(SYS_mincore, 0, 0, 0, SECCOMP_RET_KILL_PROCESS);
}

void forbid_new_threads(void)
{
    fail_call(SYS_clone, 0, 0, 0, EAGAIN);
#ifdef SYS_clone3
    fail_call(SYS_clone3, 0, 0, 0, EAGAIN);
#endif
}

void forbid_populating_pages(void)
{
    fail_call(SYS_madvise, 2, ~1U, ADVICE_POPULATE_READ, EINVAL);
}

void forbid_process_vm_calls(void)
{
    fail_call(SYS_process_vm_readv, 0, 0, 0, EPERM);
    fail_call(SYS_process_vm_writev, 0, 0, 0, EPERM);
}
