/* The one way to call CPython. Its functions are looked up at run time, so the library links no
 * Python. This module never takes the GIL: at start-up it queues pending calls, which the main
 * thread runs between two bytecodes. From then on it only reads the interpreter's memory (stack.h).
 *
 * Runs on the thread that called cuInit, and then on the main thread; no lock. */
#ifndef FEEDSHIM_PYTHON_INTERPRETER_H
#define FEEDSHIM_PYTHON_INTERPRETER_H

#include <stdbool.h>

#include "python/layout.h"

/* X(result, name, parameters); every object is a void pointer. All are required: one that an
 * interpreter lacks turns off everything that feedshim does inside that interpreter. */
#define PYTHON_FUNCTIONS(X)                                                                        \
    X(int, Py_IsInitialized, (void))                                                               \
    X(const char *, Py_GetVersion, (void))                                                         \
    X(void *, PyInterpreterState_Main, (void))                                                     \
    X(int, Py_AddPendingCall, (int (*call)(void *), void *argument))                               \
    X(int, Py_AtExit, (void (*call)(void)))                                                        \
    X(void, Py_DecRef, (void *object))                                                             \
    X(void *, PyErr_Occurred, (void))                                                              \
    X(void, PyErr_Clear, (void))                                                                   \
    X(void *, PyImport_GetModuleDict, (void))                                                      \
    X(void *, PyObject_GetAttrString, (void *object, const char *name))                            \
    X(int, PyObject_SetAttrString, (void *object, const char *name, void *value))                  \
    X(int, PyObject_IsTrue, (void *object))                                                        \
    X(long, PyLong_AsLong, (void *number))                                                         \
    X(void *, PyObject_Call, (void *callable, void *arguments, void *keywords))                    \
    X(void *, PyCMethod_New, (void *definition, void *self, void *module_name, void *type))        \
    X(void *, Py_BuildValue, (const char *format, ...))                                            \
    X(void *, Py_CompileString, (const char *text, const char *file, int start))                   \
    X(void *, PyEval_GetBuiltins, (void))                                                          \
    X(void *, PyEval_EvalCode, (void *code, void *globals, void *locals))                          \
    X(void *, PyDict_GetItemString, (void *dictionary, const char *key))                           \
    X(int, PyDict_SetItemString, (void *dictionary, const char *key, void *value))

// NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are declarators
#define PYTHON_MEMBER(result, name, parameters) result(*name) parameters;
struct python_table {
    PYTHON_FUNCTIONS(PYTHON_MEMBER)
};

/* Filled in by interpreter_start. What needs the GIL is called only from a pending call. */
extern struct python_table python;

/* CPython's PyMethodDef, for PyCMethod_New. `flags` gives the real type of `function`. */
struct python_method {
    const char *name;
    void (*function)(void);
    int flags;
    const char *help;
};

/* A pending call. Its owner keeps it in a static variable. */
struct interpreter_call {
    /* Runs on the main thread with the GIL. Afterwards errno is restored, and any exception that it
     * left is cleared. Skipped in a forked child, and if an exception is already being raised. */
    void (*run)(void);
    bool may_raise; /* then it is not cleared: `run` executes Python, which may meet a Ctrl-C */
};

/* Before interpreter_start. `handler` is to run when the interpreter ends: at its finalisation, or
 * when a child of `multiprocessing` leaves by os._exit. */
void interpreter_at_exit(void (*handler)(void));

/* Only fills in `python`, for a caller that has the GIL. False if a function is missing. */
bool interpreter_find_functions(void);

/* Once. Enters the dynamic loader. False if no initialised interpreter is in this process; the
 * functions below must then not be called. */
bool interpreter_start(void);

/* Queues `call`, with or without the GIL; false if Python's queue is full. Only right after
 * interpreter_start: later, the interpreter might be gone. */
bool interpreter_request(struct interpreter_call *call);

/* NULL for a version or a build that feedshim does not know. */
const struct python_layout *interpreter_layout(void);

#endif
