#include "hooks/object_list.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

#include "common/clock.h"
#include "common/thread.h"

#define PATIENCE_NS NS_PER_S

/* Each side raises its own count before it reads the other's. */
static atomic_uint forks, walks;
/* Another library's fork handler may call dlsym. */
static THREAD_LOCAL bool is_forking;

static void await_none(const atomic_uint *count, uint64_t deadline_ns)
{
    while (*count > 0 && clock_now_ns() < deadline_ns)
        thread_nap();
}

static void begin_fork(void)
{
    int saved_errno = errno;
    is_forking = true;
    forks++;
    await_none(&walks, clock_now_ns() + PATIENCE_NS);
    errno = saved_errno;
}

static void end_fork(void)
{
    forks--;
    is_forking = false;
}

/* The other threads are gone. */
static void reset_in_child(void)
{
    walks = 0;
    forks = 0;
    is_forking = false;
}

static void watch_forks(void)
{
    pthread_atfork(begin_fork, end_fork, reset_in_child);
}

int object_list_walk(object_visitor *visit, void *data)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    uint64_t deadline_ns = clock_now_ns() + PATIENCE_NS;
    for (walks++; forks > 0 && !is_forking && clock_now_ns() < deadline_ns; walks++) {
        walks--;
        await_none(&forks, deadline_ns);
    }
    int result = dl_iterate_phdr(visit, data);
    walks--;
    return result;
}
