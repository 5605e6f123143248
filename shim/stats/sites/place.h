/* Where a thread is, in the program's terms. Plain data. */
#ifndef FEEDSHIM_STATS_SITES_PLACE_H
#define FEEDSHIM_STATS_SITES_PLACE_H

#include "report/model.h"

#define SITE_FRAMES 14

/* A Python line, or else a native stack. */
struct place {
    report_WHERE line;
    void *frames[SITE_FRAMES];
    /* What runs under it; empty if it is the program's own code. */
    report_NAME library, function;
    enum host_task task;
    /* The line works or waits for its own sake: it runs no task, is not in a DataLoader, and is not
     * between two launches. */
    bool is_own_work;
};

#endif
