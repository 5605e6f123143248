/* Compiled by test_layout.py against one interpreter's own headers. Prints each offset that
 * feedshim's layout for that version has wrong. */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#include "python/layout.h"

#define SAME(ours, theirs)                                                                         \
    if ((size_t)(ours) != (size_t)(theirs))                                                        \
    printf("%s is %zu, not %zu\n", #ours, (size_t)(theirs), (size_t)(ours))
#define AT(ours, type, member) SAME(ours, offsetof(type, member))

int main(void)
{
    const struct python_layout *layout = python_layout_of(PY_VERSION);
    if (!layout)
        return 1;
    AT(PYTHON_OBJECT_TYPE, PyObject, ob_type);
    AT(PYTHON_OBJECT_LENGTH, PyVarObject, ob_size);
    AT(PYTHON_OBJECT_LENGTH, PyASCIIObject, length);
    AT(PYTHON_BYTES_DATA, PyBytesObject, ob_sval);
    AT(PYTHON_STRING_STATE, PyASCIIObject, state);
    AT(PYTHON_THREAD_NEXT, PyThreadState, next);
    AT(layout->interpreter.collecting, PyInterpreterState, gc.collecting);
    AT(layout->thread.handle, PyThreadState, thread_id);
    AT(layout->code.file, PyCodeObject, co_filename);
    AT(layout->code.first_line, PyCodeObject, co_firstlineno);
    SAME(layout->string.ascii, sizeof(PyASCIIObject));
    SAME(layout->string.other, sizeof(PyCompactUnicodeObject));
#if PY_MINOR_VERSION == 9
    AT(layout->code.lines, PyCodeObject, co_lnotab);
#else
    AT(layout->code.lines, PyCodeObject, co_linetable);
#endif
#if PY_MINOR_VERSION <= 10
    AT(layout->interpreter.threads, PyInterpreterState, tstate_head);
    AT(layout->thread.frame, PyThreadState, frame);
    AT(layout->frame.code, PyFrameObject, f_code);
    AT(layout->frame.caller, PyFrameObject, f_back);
    AT(layout->frame.instruction, PyFrameObject, f_lasti);
    AT(layout->code.name, PyCodeObject, co_name);
#else
    AT(layout->interpreter.threads, PyInterpreterState, threads.head);
    AT(layout->thread.tid, PyThreadState, native_thread_id);
    AT(layout->frame.caller, _PyInterpreterFrame, previous);
    AT(layout->code.name, PyCodeObject, co_qualname);
    AT(layout->code.instructions, PyCodeObject, co_code_adaptive);
#endif
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
    AT(layout->thread.frame, PyThreadState, cframe);
    AT(layout->frame.code, _PyInterpreterFrame, f_code);
    AT(layout->frame.instruction, _PyInterpreterFrame, prev_instr);
#endif
#if PY_MINOR_VERSION >= 12
    AT(layout->frame.owner, _PyInterpreterFrame, owner);
#endif
#if PY_MINOR_VERSION <= 12
    AT(layout->interpreter.eval_breaker, PyInterpreterState, ceval.eval_breaker);
    AT(layout->interpreter.pending_calls, PyInterpreterState, ceval.pending.calls);
#else
    AT(layout->thread.frame, PyThreadState, current_frame);
    AT(layout->frame.code, _PyInterpreterFrame, f_executable);
    AT(layout->frame.instruction, _PyInterpreterFrame, instr_ptr);
#endif
    return 0;
}
