/* Where each version of CPython keeps what feedshim reads from its memory. The offsets are those of
 * 64-bit builds with a GIL, and hold for a whole minor version. tests/starvation/test_layout.py
 * compares them with an interpreter's own headers. Constant: any thread, no lock. */
#ifndef FEEDSHIM_PYTHON_LAYOUT_H
#define FEEDSHIM_PYTHON_LAYOUT_H

#include <stdint.h>

/* The same in every version. */
#define PYTHON_OBJECT_TYPE 8
#define PYTHON_OBJECT_LENGTH 16
#define PYTHON_BYTES_DATA 32
#define PYTHON_STRING_STATE 32
#define PYTHON_THREAD_NEXT 8
/* From this value of a frame's `owner` on, it only marks a call from C. */
#define PYTHON_FIRST_HELPER_OWNER 3

/* Enough of each struct for every offset in the layouts. */
#define PYTHON_THREAD_BYTES 192
#define PYTHON_FRAME_BYTES 112
#define PYTHON_CODE_BYTES 144

/* The ring at the interpreter's landmark, before 3.12. A call stays in it once it has run. */
#define PYTHON_PENDING_CALLS 32
struct python_pending_calls {
    struct {
        int (*function)(void *);
        void *argument;
    } calls[PYTHON_PENDING_CALLS];
    unsigned oldest, next;
};

/* An offset marked "or 0" is 0 in the versions that lack the member, or where it is not needed. */
struct python_layout {
    unsigned minor;
    struct {
        uint16_t threads, collecting;
        uint16_t eval_breaker, landmark; /* or 0 */
    } interpreter;
    struct {
        uint16_t handle, frame;
        uint16_t tid;        /* or 0 */
        uint16_t base_frame; /* or 0; what `frame` points to while the thread runs no Python */
    } thread;
    struct {
        uint16_t code, caller, instruction;
        uint16_t owner; /* or 0 */
    } frame;
    struct {
        uint16_t file, name, first_line, lines;
        uint16_t instructions; /* or 0: frames count from the first one */
    } code;
    struct {
        uint16_t ascii, other;
    } string;
};

/* The layout for Py_GetVersion's text, or NULL. */
const struct python_layout *python_layout_of(const char *version);

#endif
