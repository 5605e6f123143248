/* The table of the driver's real functions, through which the library makes every CUDA call. Any
 * thread. It is filled once, under LOCK_DRIVER_TABLE, and read with no lock. */
#ifndef FEEDSHIM_DRIVER_DRIVER_H
#define FEEDSHIM_DRIVER_DRIVER_H

#include <stdbool.h>

#include "driver/functions.h"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarators
#define DRIVER_HOOKED_TYPE(symbol, class, parameters, arguments)                                   \
    typedef CUresult symbol##_fn parameters;
#define DRIVER_CALLED_TYPE(symbol, parameters) typedef CUresult symbol##_fn parameters;
#define DRIVER_MEMBER(symbol, ...) symbol##_fn *symbol;
// NOLINTEND(bugprone-macro-parentheses)

DRIVER_HOOKED_FUNCTIONS(DRIVER_HOOKED_TYPE)
DRIVER_CALLED_FUNCTIONS(DRIVER_CALLED_TYPE)

struct driver_table {
    DRIVER_HOOKED_FUNCTIONS(DRIVER_MEMBER)
    DRIVER_CALLED_FUNCTIONS(DRIVER_MEMBER)
};

/* Constant once driver_load has succeeded. An entry that the driver lacks is not NULL: it returns
 * CUDA_ERROR_NOT_SUPPORTED, so callers need only their usual error path. */
extern struct driver_table driver;

/* Fills the table if the program has loaded libcuda.so.1; never loads it. Call with no lock held:
 * it enters the dynamic loader. Overwrites errno and dlerror's text. */
bool driver_load(void);

/* Whether an entry of the table stands in for a function that the driver lacks. */
bool driver_lacks(const void *function);

/* The address that the driver exports under this name, or NULL. After driver_load. */
void *driver_symbol(const char *name);

#endif
