#include "dataloader/bridge.h"

#include <pthread.h>
#include <string.h>
#include <sys/types.h>

#include "common/log.h"
#include "common/options.h"
#include "common/topology.h"
#include "copy/host_copy.h"
#include "python/interpreter.h"
#include "stats/records/loaders.h"

#define PY_FILE_INPUT 257
#define TAKES_ARRAY 0x80 /* METH_FASTCALL */

/* From sources.S: each file's path and then its text, all terminated; an empty path ends them. */
extern const char dataloader_sources[] __attribute__((visibility("hidden")));

/* Python's, which outlives every fork. Counts those that bypass Python's own fork handlers. */
static _Atomic uint64_t *fork_count;

static void count_fork(void)
{
    ++*fork_count;
}

static void count_forks_in(void *counter)
{
    fork_count = counter;
    pthread_atfork(count_fork, count_fork, NULL);
}

static unsigned cpu_share(void)
{
    return topology_cpu_budget("").share;
}

/* These two run for each batch, where ctypes would cost a small step 2%. So they are built-in
 * functions, which trust their only callers, in iterators.py, for their arguments. */
static void *wait_begin(void *self, void *const *arguments, ssize_t count)
{
    (void)self, (void)count;
    loaders_wait_begin((unsigned)python.PyLong_AsLong(arguments[0]));
    return python.Py_BuildValue("");
}

static void *wait_end(void *self, void *const *arguments, ssize_t count)
{
    (void)self, (void)count;
    loaders_wait_end((unsigned)python.PyLong_AsLong(arguments[0]),
                     python.PyObject_IsTrue(arguments[1]), python.PyObject_IsTrue(arguments[2]));
    return python.Py_BuildValue("");
}

/* The twin of bridge.py's class. */
static struct bridge {
    bool only_observes;
    uint64_t workers;
    unsigned (*cpu_share)(void);
    void (*count_forks_in)(void *counter);
    void (*copy)(void *to, const void *from, size_t bytes);
    unsigned (*open_record)(void);
    void (*add)(unsigned slot, const char *key, uint64_t amount);
    void (*set)(unsigned slot, const char *key, uint64_t value);
    void (*set_text)(unsigned slot, const char *key, const char *text);
    void (*add_function)(unsigned slot, const char *name, uint64_t samples);
    void *wait_begin, *wait_end; /* Python objects, which are never freed */
} bridge = {
    .cpu_share = cpu_share,
    .count_forks_in = count_forks_in,
    .copy = host_copy,
    .open_record = loaders_open,
    .add = loaders_add,
    .set = loaders_set,
    .set_text = loaders_set_text,
    .add_function = loaders_add_function,
};

static bool make_builtins(void)
{
    static struct python_method begin = {"wait_begin", (void (*)(void))wait_begin, TAKES_ARRAY,
                                         NULL};
    static struct python_method end = {"wait_end", (void (*)(void))wait_end, TAKES_ARRAY, NULL};
    return (bridge.wait_begin = python.PyCMethod_New(&begin, NULL, NULL, NULL)) &&
           (bridge.wait_end = python.PyCMethod_New(&end, NULL, NULL, NULL));
}

/* A dictionary of the sources by path, or NULL. */
static void *make_sources(const char **bootstrap)
{
    void *sources = python.Py_BuildValue("{}");
    for (const char *path = dataloader_sources; sources && *path;) {
        const char *text = path + strlen(path) + 1;
        void *value = python.Py_BuildValue("s", text);
        if (!value || python.PyDict_SetItemString(sources, path, value) != 0) {
            python.Py_DecRef(sources);
            sources = NULL;
        }
        python.Py_DecRef(value);
        if (strcmp(path, "bootstrap.py") == 0)
            *bootstrap = text;
        path = text + strlen(text) + 1;
    }
    return sources;
}

static void run_bootstrap(void)
{
    const char *text = "";
    void *sources = make_builtins() ? make_sources(&text) : NULL;
    void *scope = sources ? python.Py_BuildValue("{sOsKsO}", "sources", sources, "bridge_address",
                                                 (unsigned long long)(uintptr_t)&bridge,
                                                 "__builtins__", python.PyEval_GetBuiltins())
                          : NULL;
    void *code =
        scope ? python.Py_CompileString(text, "<feedshim>/bootstrap.py", PY_FILE_INPUT) : NULL;
    if (code) {
        python.Py_DecRef(python.PyEval_EvalCode(code, scope, scope));
    } else {
        python.PyErr_Clear();
        log_warn("cannot start its DataLoader layer in this Python; loaders run as they are");
    }
    python.Py_DecRef(code);
    python.Py_DecRef(scope);
    python.Py_DecRef(sources);
}

void bridge_start(void)
{
    static struct interpreter_call call = {.run = run_bootstrap, .may_raise = true};
    const struct options *options = options_get();
    bridge.only_observes = options->mode == MODE_OBSERVE || options->loader == MODE_OBSERVE;
    bridge.workers = options->loader_workers;
    if (options->loader != MODE_OFF && !interpreter_request(&call))
        log_info("Python took no pending call: DataLoaders run as they are");
}
