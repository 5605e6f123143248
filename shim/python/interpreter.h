/* The one way into CPython. Its stable ABI is looked up at run time, so the library links no
 * Python. feedshim never takes the GIL: it queues pending calls, which the main thread runs between
 * two bytecodes.
 *
 * Any thread may request a call. LOCK_INTERPRETER is held while one is being queued, which keeps
 * that apart from finalisation and from fork. */
#ifndef FEEDSHIM_PYTHON_INTERPRETER_H
#define FEEDSHIM_PYTHON_INTERPRETER_H

#include <stdatomic.h>
#include <stdbool.h>

/* X(result, name, parameters); every object is a void pointer. All are required: one that an
 * interpreter lacks turns off everything that feedshim does inside that interpreter. */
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
    X(void *, Py_BuildValue, (const char *format, ...))                                            \
    X(void *, Py_CompileString, (const char *text, const char *file, int start))                   \
    X(void *, PyEval_GetBuiltins, (void))                                                          \
    X(void *, PyEval_EvalCode, (void *code, void *globals, void *locals))                          \
    X(int, PyDict_SetItemString, (void *dictionary, const char *key, void *value))

// NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are declarators
#define PYTHON_MEMBER(result, name, parameters) result(*name) parameters;
struct python_table {
    PYTHON_FUNCTIONS(PYTHON_MEMBER)
};

/* Filled in by interpreter_start. Other modules call through it only from a pending call. */
extern struct python_table python;

/* A pending call. Its owner keeps it in a static variable, and sets the first two. */
struct interpreter_call {
    /* Runs on the main thread with the GIL. Afterwards errno is restored, and any exception that it
     * left is cleared. Skipped in a forked child, and if an exception is already being raised. */
    void (*run)(void);
    bool may_raise; /* then it is not cleared: `run` executes Python, which may meet a Ctrl-C */
    atomic_bool is_queued;
};

/* Before interpreter_start. The first pending call to run registers `handler` with Py_AtExit. */
void interpreter_at_exit(void (*handler)(void));

/* Once. Enters the dynamic loader. False if no initialised interpreter is in this process; the
 * functions below must then not be called. */
bool interpreter_start(void);

/* Queues `call`, unless it is queued or running already. With or without the GIL; never waits.
 * False if it could not be queued just now, or the interpreter is being finalised.
 *
 * Finalisation is noticed only once some call has run, so make each call's first request right
 * after interpreter_start. */
bool interpreter_request(struct interpreter_call *call);

/* Before 3.13, a call queued by another thread waits until the main one next gives up the GIL. */
bool interpreter_calls_are_prompt(void);

#endif
