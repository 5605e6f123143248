/* Between isolation.c and the libraries that it opens. */
#ifndef FEEDSHIM_TESTS_LOADING_HIDDEN_CALLS_H
#define FEEDSHIM_TESTS_LOADING_HIDDEN_CALLS_H

#include "driver/types.h"

struct hidden_calls {
    CUresult (*queue)(CUstream stream, CUhostFn function, void *data);
    CUresult (*begin_capture)(CUstream stream, unsigned mode);
};

/* The program's, for a library's constructor. Out of reach from another namespace. */
__attribute__((weak, visibility("default"))) void in_constructor(const struct hidden_calls *calls);

#endif
