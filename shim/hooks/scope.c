#include "hooks/scope.h"

#include <pthread.h>

#include "common/exit.h"
#include "common/options.h"
#include "copy/engine.h"
#include "dataloader/bridge.h"
#include "publish/publish.h"
#include "python/interpreter.h"
#include "stats/records/pause_gate.h"
#include "stats/records/process.h"
#include "stats/records/rank.h"
#include "stats/records/threads.h"
#include "stats/records/trace.h"
#include "stats/sites/charge.h"

atomic_bool scope_active;
THREAD_LOCAL struct scope scope_current;

static atomic_bool has_stopped, late_start_due;

/* A forked child has none of feedshim's threads, and may have inherited locks that they held. */
static void enter_child(void)
{
    scope_stop();
}

static void start(void)
{
    if (options_get()->mode == MODE_OFF || pthread_atfork(NULL, NULL, enter_child) != 0)
        return;
    process_start();
    publish_open();
    threads_start(trace_is_on());
    engine_start();
    late_start_due = true;
    scope_active = true;
    if (has_stopped) /* before cuInit, or during it */
        scope_active = false;
}

static void begin_exit(void *unused)
{
    (void)unused;
    if (process_is_original())
        pause_gate_close();
}

/* These steps enter the dynamic loader. A library's constructor may call cuInit with the loader's
 * lock held, so no thread may be made to wait for them. The hooks work before they have run. */
static void start_late(void)
{
    bool has_python = interpreter_start();
    charge_start(has_python);
    if (has_python) {
        rank_ask_python();
        bridge_start();
    }
    publish_start_thread();
    exit_watch_main_thread(begin_exit);
}

void scope_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved_errno = errno;
    pthread_once(&once, start);
    if (atomic_exchange(&late_start_due, false))
        start_late();
    errno = saved_errno;
}

void scope_stop(void)
{
    has_stopped = true;
    scope_active = false;
}

bool scope_has_stopped(void)
{
    return has_stopped;
}
