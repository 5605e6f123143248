/* The wrappers (hook_<symbol>), and the table in table.c that leads from a driver function to its
 * wrapper. Any thread; no lock, since the table is constant. */
#ifndef FEEDSHIM_HOOKS_HOOKS_H
#define FEEDSHIM_HOOKS_HOOKS_H

#include "driver/driver.h"

#define HOOK_DECLARATION(symbol, ...) symbol##_fn hook_##symbol;
DRIVER_HOOKED_FUNCTIONS(HOOK_DECLARATION)
#undef HOOK_DECLARATION

/* Whether this exact symbol is hooked. */
bool hooks_include(const char *symbol);

/* What the program gets in place of a driver function: its wrapper; a guard, if it has none but
 * must not be called unseen; else the function itself. The first is for an exported symbol, and the
 * second for an answer of cuGetProcAddress. After driver_load. */
void *hooks_wrap(const char *symbol, void *function);
void *hooks_wrap_answer(const char *name, int version, uint64_t flags, void *function);

/* Stream 0 is the legacy stream, except in the _ptds and _ptsz entries. */
static inline CUstream stream_or(CUstream stream, CUstream stream_0)
{
    return stream ? stream : stream_0;
}

static inline CUstream or_legacy(CUstream stream)
{
    return stream_or(stream, CU_STREAM_LEGACY);
}

static inline CUstream or_per_thread(CUstream stream)
{
    return stream_or(stream, CU_STREAM_PER_THREAD);
}

#endif
