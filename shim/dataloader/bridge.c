#include "dataloader/bridge.h"

#include <string.h>
#include <sys/types.h>

#include "common/loader_workers.h"
#include "common/log.h"
#include "common/options.h"
#include "common/topology.h"
#include "copy/ahead.h"
#include "dataloader/transport/arenas.h"
#include "dataloader/transport/leases.h"
#include "fetch/file.h"
#include "fetch/memory.h"
#include "python/interpreter.h"
#include "stats/records/fetch_timer.h"
#include "stats/records/loaders.h"
#include "stats/sites/python_frames.h"

#define PY_FILE_INPUT 257
#define TAKES_ARRAY 0x80 /* METH_FASTCALL */

/* From sources.S: each file's path and then its text, all terminated; an empty path ends them. */
extern const char dataloader_sources[] __attribute__((visibility("hidden")));

static unsigned cpu_share(void)
{
    return topology_cpu_budget("").share;
}

static bool only_observes(void)
{
    return options_get()->mode == MODE_OBSERVE || options_get()->loader == MODE_OBSERVE;
}

static bool takes_shortcuts(void)
{
    return options_get()->fetch && !only_observes();
}

static uint64_t workers_to_add(void)
{
    return options_get()->loader_workers;
}

static void log_fetch(const char *text)
{
    log_info("in a DataLoader's fetch, %s", text);
}

/* What Python may call. The letters are the types of the result and then of the parameters: void,
 * bool, int, unsigned, q for 64 bits, float, pointer, string. */
// clang-format off
#define FUNCTION(name, types) {#name, (void (*)(void))(name), types}
// clang-format on
static const struct {
    const char *name;
    void (*address)(void);
    const char *types;
} functions[] = {
    FUNCTION(cpu_share, "u"),
    FUNCTION(only_observes, "b"),
    FUNCTION(ahead_is_on, "b"),
    FUNCTION(ahead_fill, "vppq"),
    FUNCTION(ahead_count_work, "q"),
    FUNCTION(ahead_offer, "vppqb"),
    FUNCTION(ahead_want, "vpp"),
    FUNCTION(ahead_catch_up, "bpp"),
    FUNCTION(ahead_hand_over, "vp"),
    FUNCTION(ahead_withdraw, "ippp"),
    FUNCTION(loaders_open, "u"),
    FUNCTION(loaders_add, "vusq"),
    FUNCTION(loaders_get, "qus"),
    FUNCTION(loaders_set, "vusq"),
    FUNCTION(loaders_raise, "vusq"),
    FUNCTION(loaders_set_text, "vuss"),
    FUNCTION(loaders_add_function, "vusq"),
    FUNCTION(loaders_add_fetch, "vuuqqqq"),
    FUNCTION(fetch_timer_note_sending_thread, "v"),
    FUNCTION(fetch_timer_start_in_worker, "v"),
    FUNCTION(fetch_timer_stop_in_worker, "vp"),
    FUNCTION(python_frames_is_library, "bs"),
    FUNCTION(arenas_open, "qp"),
    FUNCTION(arenas_has_worker, "bq"),
    FUNCTION(arenas_rest, "vq"),
    FUNCTION(arenas_close, "vq"),
    FUNCTION(arenas_drop_holds, "v"),
    FUNCTION(arenas_join, "bqiib"),
    FUNCTION(arenas_end_batch, "vpp"),
    FUNCTION(arenas_quit, "v"),
    FUNCTION(leases_take, "pqpb"),
    FUNCTION(leases_can_send, "bq"),
    FUNCTION(leases_send, "iq"),
    FUNCTION(leases_receive, "pquq"),
    FUNCTION(leases_is_only_user, "bq"),
    FUNCTION(leases_send_on, "bqbp"),
    FUNCTION(leases_adopt, "ppq"),
    FUNCTION(leases_end_all, "v"),
    FUNCTION(leases_set_storage, "qpq"),
    FUNCTION(leases_has, "bq"),
    FUNCTION(leases_swap, "bqqq"),
    FUNCTION(takes_shortcuts, "b"),
    FUNCTION(workers_to_add, "q"),
    FUNCTION(log_fetch, "vs"),
    FUNCTION(render, "bs"),
    FUNCTION(render_colors, "vipppiiff"),
    FUNCTION(memory_keep_freed, "v"),
    FUNCTION(memory_misalign, "vpq"),
    FUNCTION(memory_stream, "vppq"),
    FUNCTION(tasks_set_limits, "vuu"),
    FUNCTION(tasks_pause, "v"),
    FUNCTION(tasks_resume, "v"),
    FUNCTION(tasks_waited_ns, "q"),
    FUNCTION(tasks_take_cpu_ns, "q"),
    FUNCTION(file_new, "p"),
    FUNCTION(file_free, "vp"),
    FUNCTION(file_read, "vpsbq"),
    FUNCTION(file_decode, "vpppq"),
    FUNCTION(file_call, "vpps"),
    FUNCTION(file_render, "vps"),
    FUNCTION(file_wait, "bpq"),
    FUNCTION(file_withdraw, "bp"),
    FUNCTION(file_starts_with, "bpsq"),
    FUNCTION(file_replay, "ipqsq"),
    FUNCTION(file_copy_pixels, "vpp"),
    FUNCTION(file_equals, "bpi"),
};

/* These three run for each batch, where ctypes would cost a small step 2%. So they are built-in
 * functions, which trust their only callers, in hooks.py, for their arguments. */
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
                     python.PyObject_IsTrue(arguments[1]),
                     (enum wait_kind)python.PyLong_AsLong(arguments[2]));
    return python.Py_BuildValue("");
}

static void *note_sampler(void *self, void *const *arguments, ssize_t count)
{
    (void)self, (void)count;
    loaders_note_sampler(python.PyObject_IsTrue(arguments[0]));
    return python.Py_BuildValue("");
}

/* Takes over `value`, which may be NULL. On failure it frees the dictionary, and returns NULL. */
static void *with_item(void *dictionary, const char *key, void *value)
{
    bool is_set = value && python.PyDict_SetItemString(dictionary, key, value) == 0;
    python.Py_DecRef(value);
    if (!is_set)
        python.Py_DecRef(dictionary);
    return is_set ? dictionary : NULL;
}

static void *make_sources(const char **bootstrap)
{
    void *sources = python.Py_BuildValue("{}");
    for (const char *path = dataloader_sources; sources && *path;) {
        const char *text = path + strlen(path) + 1;
        sources = with_item(sources, path, python.Py_BuildValue("s", text));
        if (strcmp(path, "bootstrap.py") == 0)
            *bootstrap = text;
        path = text + strlen(text) + 1;
    }
    return sources;
}

static void *make_exports(void)
{
    static struct python_method methods[] = {
        {"wait_begin", (void (*)(void))wait_begin, TAKES_ARRAY, NULL},
        {"wait_end", (void (*)(void))wait_end, TAKES_ARRAY, NULL},
        {"note_sampler", (void (*)(void))note_sampler, TAKES_ARRAY, NULL},
    };
    void *exports = python.Py_BuildValue(
        "{sys(iidd)}", "version", FEEDSHIM_VERSION, "loader_workers", LOADER_MOST_WORKERS,
        LOADER_WORKERS_A_CORE, LOADER_HEADROOM, LOADER_RECEIVING_NS);
    for (size_t i = 0; exports && i < sizeof methods / sizeof *methods; i++)
        exports = with_item(exports, methods[i].name,
                            python.PyCMethod_New(&methods[i], NULL, NULL, NULL));
    for (size_t i = 0; exports && i < sizeof functions / sizeof *functions; i++)
        exports = with_item(
            exports, functions[i].name,
            python.Py_BuildValue("Ks", (unsigned long long)(uintptr_t)functions[i].address,
                                 functions[i].types));
    return exports;
}

/* `added_workers` is a new reference: the option, or None in a process that does not train. */
static bool run_bootstrap(void *added_workers)
{
    const char *text = "";
    void *scope = python.Py_BuildValue("{sNsNsNsO}", "sources", make_sources(&text), "exports",
                                       make_exports(), "added_workers", added_workers,
                                       "__builtins__", python.PyEval_GetBuiltins());
    void *code =
        scope ? python.Py_CompileString(text, "<feedshim>/bootstrap.py", PY_FILE_INPUT) : NULL;
    if (code)
        python.Py_DecRef(python.PyEval_EvalCode(code, scope, scope));
    else
        python.PyErr_Clear();
    python.Py_DecRef(code);
    python.Py_DecRef(scope);
    return code != NULL;
}

static void start_layer(void)
{
    if (!run_bootstrap(
            python.Py_BuildValue("K", (unsigned long long)options_get()->loader_workers)))
        log_warn("cannot start its DataLoader layer in this Python; loaders run as they are");
}

void bridge_start(void)
{
    static struct interpreter_call call = {.run = start_layer, .may_raise = true};
    if (options_get()->loader != MODE_OFF && !interpreter_request(&call))
        log_info("Python took no pending call: DataLoaders run as they are");
}

__attribute__((visibility("default"))) int feedshim_load_python(const char *version)
{
    return strcmp(version, FEEDSHIM_VERSION) == 0 && interpreter_find_functions() &&
           run_bootstrap(python.Py_BuildValue(""));
}
