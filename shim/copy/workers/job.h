/* What the workers are asked to do, and the doing of one item. Any thread; no state or lock. */
#ifndef FEEDSHIM_COPY_WORKERS_JOB_H
#define FEEDSHIM_COPY_WORKERS_JOB_H

#include "copy/workers/layout.h"
#include "copy/workers/memcpy.h"
#include "report/kinds.h"

struct job {
    enum direction direction; /* an upload copies from `host` to `ring` */
    struct layout host;
    size_t start; /* the offset of item 0 in the layout */
    size_t bytes;
    char *ring;
    size_t item_size;
    size_t slots;
    memcpy_fn *move;   /* NULL: only fault in the first page of each item, for writing */
    unsigned helpers;  /* workers worth waking */
    bool checks_pages; /* an item whose host side would raise a signal is refused (see pages.h) */
    bool checks_ring;  /* the same for a download's ring that is the program's memory */
    bool is_fresh;     /* the host side is a linear destination with few pages yet (see fresh.h) */
};

/* False if the item is refused. A part of it may have been copied. */
bool job_do_item(const struct job *job, size_t item);

#endif
