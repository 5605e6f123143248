#include "python/interpreter.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/lock.h"

struct python_table python;

static struct lock lock = LOCK_INITIALIZER(LOCK_INTERPRETER);
static bool is_finalised; /* under the lock */

/* Constant after interpreter_start. */
static void (*exit_handler)(void);
static bool calls_are_prompt;
static pid_t original_pid;

static void take_lock(void)
{
    lock_take(&lock);
}

static void release_lock(void)
{
    lock_release(&lock);
}

static void on_finalisation(void *capsule)
{
    (void)capsule;
    take_lock();
    is_finalised = true;
    release_lock();
}

/* Py_AtExit comes too late to stop pending calls: their queue is gone by then. The main thread's
 * state is cleared before that, and with it this capsule, whose destructor gives the notice. */
static bool watch_finalisation(void)
{
    if (exit_handler)
        python.Py_AtExit(exit_handler);
    void *state = python.PyThreadState_GetDict();
    void *capsule = state ? python.PyCapsule_New(&python, NULL, on_finalisation) : NULL;
    bool is_watching = capsule && python.PyDict_SetItemString(state, "feedshim", capsule) == 0;
    python.Py_DecRef(capsule);
    return is_watching;
}

static int run_pending_call(void *argument)
{
    static bool is_watching; /* under the GIL */
    struct interpreter_call *call = argument;
    int saved_errno = errno;
    bool has_raised = false;
    if (getpid() == original_pid && !python.PyErr_Occurred()) {
        is_watching = is_watching || watch_finalisation();
        if (is_watching)
            call->run();
        has_raised = is_watching && call->may_raise && python.PyErr_Occurred();
        if (!has_raised)
            python.PyErr_Clear();
    }
    /* Without the watch on finalisation no further request is safe, so the call stays marked. */
    if (is_watching)
        atomic_store(&call->is_queued, false);
    errno = saved_errno;
    return has_raised ? -1 : 0;
}

bool interpreter_request(struct interpreter_call *call)
{
    INVARIANT(original_pid != 0);
    if (atomic_load(&call->is_queued))
        return true;
    /* The holder may be forking, and waiting for this thread's hooked call to end. */
    if (!lock_try(&lock))
        return false;
    bool is_queued = !is_finalised && python.Py_IsInitialized();
    if (is_queued && !atomic_exchange(&call->is_queued, true) &&
        python.Py_AddPendingCall(run_pending_call, call) != 0) {
        atomic_store(&call->is_queued, false);
        is_queued = false;
    }
    release_lock();
    return is_queued;
}

bool interpreter_calls_are_prompt(void)
{
    return calls_are_prompt;
}

void interpreter_at_exit(void (*handler)(void))
{
    INVARIANT(!exit_handler && !original_pid);
    exit_handler = handler;
}

static bool find_function(const char *name, void *member)
{
    void *address = dlsym(RTLD_DEFAULT, name);
    memcpy(member, &address, sizeof address);
    return address != NULL;
}

#define PYTHON_FIND(result, name, parameters) &&find_function(#name, &python.name)

bool interpreter_start(void)
{
    original_pid = getpid();
    bool found = true PYTHON_FUNCTIONS(PYTHON_FIND);
    calls_are_prompt = found && dlsym(RTLD_DEFAULT, "Py_GetConstant"); /* new in 3.13 */
    dlerror(); /* a failed look-up must not show in the program's next dlerror */
    return found && python.Py_IsInitialized() &&
           pthread_atfork(take_lock, release_lock, release_lock) == 0;
}
