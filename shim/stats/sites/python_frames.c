#include "stats/sites/python_frames.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>

#include "common/clock.h"
#include "common/strbuf.h"
#include "common/text.h"
#include "publish/publish.h"
#include "stats/records/process.h"
#include "stats/sites/table.h"

#define DEEPEST_FRAME 128
#define GENERATED_NAME_LENGTH 52
/* Before 3.13, pure Python runs past a pending call until a later line gives up the GIL. */
#define LATE_NS (10 * NS_PER_MS)

/* X(result, name, parameters); every object is a void pointer. */
#define PYTHON_FUNCTIONS(X)                                                                        \
    X(int, Py_IsInitialized, (void))                                                               \
    X(int, Py_AddPendingCall, (int (*call)(void *), void *argument))                               \
    X(int, Py_AtExit, (void (*call)(void)))                                                        \
    X(void, Py_IncRef, (void *object))                                                             \
    X(void, Py_DecRef, (void *object))                                                             \
    X(void *, PyErr_Occurred, (void))                                                              \
    X(void, PyErr_Clear, (void))                                                                   \
    X(void *, PyEval_GetFrame, (void))                                                             \
    X(void *, PyFrame_GetBack, (void *frame))                                                      \
    X(void *, PyFrame_GetCode, (void *frame))                                                      \
    X(int, PyFrame_GetLineNumber, (void *frame))                                                   \
    X(void *, PyUnicode_InternFromString, (const char *text))                                      \
    X(void *, PyObject_GetAttr, (void *object, void *name))                                        \
    X(void *, PyUnicode_EncodeFSDefault, (void *text))                                             \
    X(char *, PyBytes_AsString, (void *bytes))                                                     \
    X(void *, PyThreadState_GetDict, (void))                                                       \
    X(void *, PyCapsule_New, (void *pointer, const char *name, void (*destroy)(void *)))           \
    X(int, PyDict_SetItemString, (void *dictionary, const char *key, void *value))

// NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are declarators
#define PYTHON_MEMBER(result, name, parameters) result(*name) parameters;
static struct {
    PYTHON_FUNCTIONS(PYTHON_MEMBER)
} python;

/* Held while a call is being queued, which keeps that apart from finalisation and from fork. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool finalised;
static atomic_bool call_pending;
static bool calls_are_prompt;
static struct debt debts[ACTIVITY_COUNT];
static void *filename_attribute;

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void release_lock(void)
{
    pthread_mutex_unlock(&lock);
}

static void on_finalisation(void *capsule)
{
    (void)capsule;
    take_lock();
    finalised = true;
    release_lock();
}

/* Py_AtExit comes too late to stop pending calls: their queue is gone by then. The main thread's
 * state is cleared before that, and with it this capsule. */
static bool watch_finalisation(void)
{
    /* After Ctrl-C Python ends by the signal, past the C library's exit handlers. */
    if (process_is_python())
        python.Py_AtExit(publish_final);
    void *state = python.PyThreadState_GetDict();
    void *capsule = state ? python.PyCapsule_New(&python, NULL, on_finalisation) : NULL;
    bool watching = capsule && python.PyDict_SetItemString(state, "feedshim", capsule) == 0;
    python.Py_DecRef(capsule);
    filename_attribute = watching ? python.PyUnicode_InternFromString("co_filename") : NULL;
    return filename_attribute != NULL;
}

/* torch.compile names its generated files by a hash, in a folder that the user may choose. */
static bool is_generated(const char *file)
{
    const char *name = strrchr(file, '/');
    return name && name[1] == 'c' &&
           strspn(name + 1, "abcdefghijklmnopqrstuvwxyz234567") >= GENERATED_NAME_LENGTH;
}

static bool is_library(const char *file)
{
    static const char *const marks[] = {"/site-packages/", "/dist-packages/", "/lib/python3.",
                                        "/lib64/python3.", "<frozen ",        "<eval_with_key>"};
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++)
        if (strstr(file, marks[i]))
            return true;
    return is_generated(file);
}

/* Returns whether the frame is the user's own. The innermost of a library is noted too. */
static bool note_frame(void *frame, struct place *place)
{
    void *code = python.PyFrame_GetCode(frame);
    void *name = code ? python.PyObject_GetAttr(code, filename_attribute) : NULL;
    void *bytes = name ? python.PyUnicode_EncodeFSDefault(name) : NULL;
    const char *file = bytes ? python.PyBytes_AsString(bytes) : NULL;
    bool is_own = file && !is_library(file);
    if (is_own || (file && !place->library[0])) {
        text_set(place->line, sizeof place->line - sizeof ":2147483647", file);
        size_t length = strlen(place->line);
        struct strbuf out = strbuf_start(place->line + length, sizeof place->line - length);
        strbuf_print(&out, ":%d", python.PyFrame_GetLineNumber(frame));
        if (!is_own)
            text_set(place->library, sizeof place->library, file);
    }
    python.PyErr_Clear();
    python.Py_DecRef(bytes);
    python.Py_DecRef(name);
    python.Py_DecRef(code);
    return is_own;
}

/* An installed program has no frame of its user's; then the innermost one stands. */
static bool find_line(struct place *place)
{
    void *frame = python.PyEval_GetFrame();
    python.Py_IncRef(frame);
    for (int depth = 0; frame && depth < DEEPEST_FRAME && !note_frame(frame, place); depth++) {
        void *caller = python.PyFrame_GetBack(frame);
        python.Py_DecRef(frame);
        frame = caller;
    }
    python.Py_DecRef(frame);
    return place->line[0] != '\0';
}

static void settle(void)
{
    struct place place = {0};
    bool found = find_line(&place);
    bool ran_past =
        !calls_are_prompt && relaxed_load(&debts[ACTIVITY_HOST_RUNNING].idle_ns) > LATE_NS;
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++) {
        bool is_known = found && !(ran_past && activity == ACTIVITY_HOST_RUNNING);
        sites_record(is_known ? &place : NULL, activity, &debts[activity]);
    }
}

static int run_pending_call(void *unused)
{
    (void)unused;
    int saved_errno = errno;
    if (process_is_original() && !python.PyErr_Occurred()) {
        if (filename_attribute || watch_finalisation())
            settle();
        python.PyErr_Clear();
    }
    /* Without the watch on finalisation, no further call is safe. */
    if (filename_attribute)
        atomic_store(&call_pending, false);
    errno = saved_errno;
    return 0;
}

static void request_call(void)
{
    /* The holder may be forking, and waiting for this thread's hooked call to end. */
    if (atomic_load(&call_pending) || pthread_mutex_trylock(&lock) != 0)
        return;
    if (!finalised && python.Py_IsInitialized() && !atomic_exchange(&call_pending, true) &&
        python.Py_AddPendingCall(run_pending_call, NULL) != 0)
        atomic_store(&call_pending, false);
    release_lock();
}

void python_charge(enum activity activity, uint64_t idle_ns, uint64_t busy_ns)
{
    relaxed_add(&debts[activity].idle_ns, idle_ns);
    relaxed_add(&debts[activity].busy_ns, busy_ns);
    request_call();
}

static bool find_function(const char *name, void *member)
{
    void *address = dlsym(RTLD_DEFAULT, name);
    memcpy(member, &address, sizeof address);
    return address != NULL;
}

#define PYTHON_FIND(result, name, parameters) &&find_function(#name, &python.name)

bool python_start(void)
{
    bool found = true PYTHON_FUNCTIONS(PYTHON_FIND);
    calls_are_prompt = found && dlsym(RTLD_DEFAULT, "Py_GetConstant"); /* new in 3.13 */
    dlerror();
    if (!found || !python.Py_IsInitialized() ||
        pthread_atfork(take_lock, release_lock, release_lock) != 0)
        return false;
    request_call();
    return true;
}
