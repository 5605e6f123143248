/* Reads the Python stack of any thread from the interpreter's memory, while that thread runs on. It
 * takes no GIL and calls nothing in CPython, so it cannot delay the program, and is as safe during
 * finalisation as before. The price is that a read may find a frame that has just been freed: it
 * then fails, or very rarely names a neighbour. Any thread, no lock; changes errno. */
#ifndef FEEDSHIM_PYTHON_STACK_H
#define FEEDSHIM_PYTHON_STACK_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Addresses in the interpreter's memory. */
struct python_frame {
    uintptr_t caller; /* 0 in the outermost frame */
    uintptr_t file, name, lines;
    int first_line;
    intptr_t offset; /* of the current instruction, in bytes */
};

/* Once, after interpreter_start has found an interpreter. Enters the dynamic loader. False if its
 * stacks cannot be read; the functions below must then not be called. */
bool stack_start(void);

/* The innermost frame of a thread; 0 if it runs no Python. The second takes the kernel's id, which
 * Python records only from 3.11: before that, it answers for the newest thread. */
uintptr_t stack_of_thread(pthread_t handle);
uintptr_t stack_of_new_thread(pid_t tid);
uintptr_t stack_of_main_thread(void);

/* False if no frame is at that address now. `file` is 0 in the interpreter's own helper frames. */
bool stack_read_frame(uintptr_t address, struct python_frame *frame);
/* A frame's file or name, in UTF-8. Of one that is too long, the end is kept. */
bool stack_read_text(uintptr_t string, char *text, size_t size);
int stack_read_line(const struct python_frame *frame);

/* Whether some thread is in the garbage collector. */
bool stack_is_collecting(void);
/* Whether a thread that sleeps on this futex is waiting for the GIL. */
bool stack_is_gil(uintptr_t futex);

#endif
