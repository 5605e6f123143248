/* Threads that stay out of the host program's way. */
#ifndef FEEDSHIM_COMMON_THREAD_H
#define FEEDSHIM_COMMON_THREAD_H

#include <stdbool.h>

/* A preloaded library has static TLS, so access needs no call into the loader. */
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

/* Starts a detached thread that blocks every asynchronous signal. `name` has at most 15 bytes. */
bool thread_start(const char *name, void *(*run)(void *), void *argument);

#endif
