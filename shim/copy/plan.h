/* Decides whether a copy between host and device is staged, and how. The decision is made once,
 * before any byte moves, and queues nothing. Runs on the program's thread that copies, and has no
 * lock of its own. */
#ifndef FEEDSHIM_COPY_PLAN_H
#define FEEDSHIM_COPY_PLAN_H

#include "copy/governor.h"
#include "copy/request.h"

/* To stage is to copy through the pinned pool, with the workers. The head is the copy's first
 * `head_bytes`, which the driver takes straight from pageable memory. */
enum method {
    METHOD_DRIVER,           /* make the program's own call */
    METHOD_WAIT_THEN_DRIVER, /* the same after waiting for the stream, so that it can be timed */
    METHOD_STAGE,            /* the stream is idle: time the head, if any, and stage the rest */
    METHOD_WAIT_THEN_STAGE,  /* the same after waiting for the stream */
    METHOD_HEAD_THEN_WAIT,   /* have the head read now, wait for the stream, and stage the rest */
    METHOD_OVERLAP,          /* stage into the device pool while the stream's earlier work runs */
    METHOD_FROM_AHEAD,       /* the bytes are in the device pool already (offers.h) */
};

struct plan {
    enum method method;
    enum pass_reason reason; /* why it is not staged; PASS_NONE if it is staged */
    uint64_t offer_tag;
    size_t head_bytes;
    bool leaves_last_dma;      /* return once the source is read, with the last DMA still queued */
    bool returns_early;        /* after an overlap, do not wait for the stream's earlier work */
    struct governor *governor; /* is told how long the copy took; NULL: it is not timed */
    struct copy_kind kind;     /* for that governor */
};

/* Once, after the number of workers is chosen. */
void plan_start(void);
/* Constant after plan_start: smaller copies are only counted. */
extern uint64_t plan_min_copy;

/* May set `transfer->context`, to a reference that the caller must put; and may wait for
 * `transfer->turn`, which the caller must leave. */
struct plan plan_copy(const struct copy_call *call, struct transfer *transfer);

#endif
