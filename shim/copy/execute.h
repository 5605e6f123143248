/* One validated transfer: picks its way, and keeps it in step with the stream's earlier work. */
#ifndef FEEDSHIM_COPY_EXECUTE_H
#define FEEDSHIM_COPY_EXECUTE_H

#include "copy/governor.h"
#include "copy/request.h"

struct plan {
    bool is_busy;      /* the stream has earlier work */
    bool reads_ahead;  /* an upload that overlaps that work */
    bool times_stock;  /* a copy left to the driver, worth timing */
    size_t head_bytes; /* left to the driver, for timing or to be read at once */
    struct copy_kind kind;
};

/* Whether the transfer would gain from a busy stream, however slowly the workers copy. */
bool stage_may_overlap(const struct transfer *transfer);

/* These two as a guest. */

/* Queues nothing. */
enum pass_reason stage_plan(struct transfer *transfer, struct plan *plan);
/* With PASS_FAILED, `failure` is the driver's code, if there was one. */
enum pass_reason stage_run(struct transfer *transfer, struct plan *plan, CUresult *failure);

void stage_record_stock(struct transfer *transfer, const struct plan *plan, size_t bytes,
                        uint64_t elapsed_ns);

#endif
