/* A copy as the program asked for it, and as the engine carries it out. */
#ifndef FEEDSHIM_COPY_REQUEST_H
#define FEEDSHIM_COPY_REQUEST_H

#include "copy/workers/layout.h"
#include "driver/types.h"
#include "report/kinds.h"

enum side {
    SIDE_HOST,
    SIDE_DEVICE,
    SIDE_INFERRED,
};

struct endpoint {
    enum side side; /* as declared, not checked */
    struct layout layout;
};

/* Makes the program's own call, unchanged. */
typedef CUresult call_driver_fn(const void *packed);

struct copy_call {
    struct endpoint to;
    struct endpoint from;
    size_t bytes;
    CUstream stream; /* never 0 */
    bool is_async;
    bool is_pitched;
    bool is_irregular; /* an array or an odd shape: only the sides and the size are meaningful */
    call_driver_fn *call_driver;
    const void *packed; /* the hook's record of the call, for call_driver */
};

/* The same copy, once its direction is known. It has a context only after plan.c has found that it
 * runs between pageable memory, or an offer's, and a valid range of the current context's device.
 */
struct transfer {
    enum direction direction;
    struct layout host;
    struct layout device;
    size_t bytes;
    CUstream stream;
    bool is_async;
    bool is_pitched;
    bool is_pinned;    /* the host side; only for an offer (offers.h) */
    bool is_fresh;     /* a download into memory that has no pages yet (fresh.h) */
    bool checks_pages; /* the workers must not fault on `host` (pages.h) */
    struct context *context;
    struct turn *turn; /* at the pinned pool (turns.h) */
};

#endif
