#include "stats/sites/python_frames.h"

#include <string.h>

#include "common/clock.h"
#include "common/strbuf.h"
#include "common/text.h"
#include "python/interpreter.h"
#include "stats/sites/table.h"

#define DEEPEST_FRAME 128
#define GENERATED_NAME_LENGTH 52
/* Before 3.13, pure Python runs past a pending call until a later line gives up the GIL. If more
 * running time than this has built up, the current line is probably not where it was spent. */
#define LATE_NS (10 * NS_PER_MS)

static struct unplaced_time unplaced[ACTIVITY_COUNT];
static void *filename_attribute;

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
                                        "/lib64/python3.", "<frozen ",        "<eval_with_key>",
                                        "<feedshim>"};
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

/* Finds the innermost frame in the user's own code. An installed program has none; then the
 * innermost library frame is used. */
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

static void place_time(void)
{
    if (!filename_attribute)
        filename_attribute = python.PyUnicode_InternFromString("co_filename");
    struct place place = {0};
    bool found = filename_attribute && find_line(&place);
    bool ran_past = !interpreter_calls_are_prompt() &&
                    relaxed_load(&unplaced[ACTIVITY_HOST_RUNNING].idle_ns) > LATE_NS;
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++) {
        bool is_known = found && !(ran_past && activity == ACTIVITY_HOST_RUNNING);
        site_table_record(is_known ? &place : NULL, activity, &unplaced[activity]);
    }
}

static struct interpreter_call place_call = {.run = place_time};

void python_frames_charge(enum activity activity, uint64_t idle_ns, uint64_t busy_ns)
{
    relaxed_add(&unplaced[activity].idle_ns, idle_ns);
    relaxed_add(&unplaced[activity].busy_ns, busy_ns);
    interpreter_request(&place_call);
}

void python_frames_start(void)
{
    interpreter_request(&place_call);
}
