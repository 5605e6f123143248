#include "python/interpreter.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "common/invariant.h"
#include "common/numbers.h"
#include "common/safe_read.h"

#define INTERPRETER_BYTES (4 * KIB)    /* its first part, which holds the GIL in 3.12 */
#define TAKES_ARGUMENTS_AND_KEYWORDS 3 /* METH_VARARGS | METH_KEYWORDS */

struct python_table python;

/* Constant after interpreter_start. */
static void (*exit_handler)(void);
static const struct python_layout *layout;
static pid_t original_pid;

static void *real_exit; /* os._exit; under the GIL */

static int run_pending_call(void *argument)
{
    const struct interpreter_call *call = argument;
    int saved_errno = errno;
    bool has_raised = false;
    if (getpid() == original_pid && !python.PyErr_Occurred()) {
        call->run();
        has_raised = call->may_raise && python.PyErr_Occurred();
        if (!has_raised)
            python.PyErr_Clear();
    }
    errno = saved_errno;
    return has_raised ? -1 : 0;
}

/* Whether a word near the flag below holds what it should: our call, as the newest pending one;
 * or in 3.12, which queues those elsewhere, the address of the interpreter's own GIL. */
static bool has_landmark(uintptr_t interpreter)
{
    uintptr_t landmark = interpreter + layout->interpreter.landmark;
    if (layout->minor >= 12)
        return safe_read_word(landmark) - interpreter < INTERPRETER_BYTES;
    struct python_pending_calls ring;
    return safe_read(&ring, landmark, sizeof ring) && ring.next < PYTHON_PENDING_CALLS &&
           ring.calls[(ring.next - 1) % PYTHON_PENDING_CALLS].function == run_pending_call;
}

/* One flag makes the main thread look for signals and pending calls. Before 3.13, Py_AddPendingCall
 * on another thread clears it, and a signal that had just arrived would go unhandled. Raising it is
 * always harmless. This is feedshim's only write to the interpreter, so the layout is checked. */
static void raise_eval_breaker(void)
{
    uintptr_t interpreter = (uintptr_t)python.PyInterpreterState_Main();
    if (layout && layout->interpreter.eval_breaker && has_landmark(interpreter))
        atomic_store((atomic_int *)as_pointer(interpreter + layout->interpreter.eval_breaker), 1);
}

bool interpreter_request(struct interpreter_call *call)
{
    INVARIANT(original_pid != 0);
    if (!python.Py_IsInitialized() || python.Py_AddPendingCall(run_pending_call, call) != 0)
        return false;
    raise_eval_breaker();
    return true;
}

static void *report_and_exit(void *module, void *arguments, void *keywords)
{
    (void)module;
    exit_handler();
    return python.PyObject_Call(real_exit, arguments, keywords);
}

static bool is_multiprocessing_child(void *modules)
{
    void *module = python.PyDict_GetItemString(modules, "multiprocessing.process");
    void *parent = module ? python.PyObject_GetAttrString(module, "_parent_process") : NULL;
    bool is_child = parent && python.PyObject_IsTrue(parent) == 1;
    python.Py_DecRef(parent);
    return is_child;
}

/* A child that `multiprocessing` forked ends by os._exit even when all went well. */
static void watch_exit(void)
{
    static struct python_method definition = {"_exit", (void (*)(void))report_and_exit,
                                              TAKES_ARGUMENTS_AND_KEYWORDS, NULL};
    python.Py_AtExit(exit_handler);
    void *modules = python.PyImport_GetModuleDict();
    void *os = python.PyDict_GetItemString(modules, "os");
    if (!os || !is_multiprocessing_child(modules))
        return;
    real_exit = python.PyObject_GetAttrString(os, "_exit");
    void *wrapper = real_exit ? python.PyCMethod_New(&definition, os, NULL, NULL) : NULL;
    if (wrapper)
        python.PyObject_SetAttrString(os, "_exit", wrapper);
    python.Py_DecRef(wrapper);
}

void interpreter_at_exit(void (*handler)(void))
{
    INVARIANT(!exit_handler && !original_pid);
    exit_handler = handler;
}

const struct python_layout *interpreter_layout(void)
{
    return layout;
}

static bool find_function(const char *name, void *member)
{
    void *address = dlsym(RTLD_DEFAULT, name);
    memcpy(member, &address, sizeof address);
    return address != NULL;
}

#define PYTHON_FIND(result, name, parameters) &&find_function(#name, &python.name)

bool interpreter_find_functions(void)
{
    bool found = true PYTHON_FUNCTIONS(PYTHON_FIND);
    dlerror(); /* a failed look-up must not show in the program's next dlerror */
    return found && python.Py_IsInitialized();
}

bool interpreter_start(void)
{
    static struct interpreter_call exit_call = {.run = watch_exit};
    original_pid = getpid();
    if (!interpreter_find_functions())
        return false;
    layout = python_layout_of(python.Py_GetVersion());
    if (exit_handler)
        interpreter_request(&exit_call);
    return true;
}
