/* Queued work. An operation runs once those it depends on are done: late on the device thread, or
 * on any thread that waits or queries, in an order drawn from the seed. Its start and end are
 * those an unloaded GPU would show, however late the host gets round to it. */
#ifndef FEEDSHIM_TESTS_FAKECUDA_SCHEDULE_H
#define FEEDSHIM_TESTS_FAKECUDA_SCHEDULE_H

#include "call.h"

#define POLL_NS 100000

struct operation;
/* Returns whether it is done; otherwise it has set resume_at. */
typedef bool operation_step(struct operation *operation, uint64_t now);

struct work {
    operation_step *step; /* NULL: a marker */
    bool slow;            /* takes long, or drops the lock: a query does not run it */
    bool on_host;         /* runs on the callback thread, without the lock */
    bool despite_fault;
    size_t size; /* of data, which a graph copies */
    void *data;
};

struct operation {
    struct work work;
    CUcontext context;
    bool legacy, blocking; /* its stream's kind; the legacy stream is both */
    unsigned weight;       /* how eagerly its stream is served */
    bool started, running, done;
    uint64_t sequence;
    uint64_t start_ns, end_ns, late_until, resume_at;
    unsigned references, unfinished_dependencies;
    struct dependent *dependents;
    struct operation *older, *newer; /* among the context's unfinished ones */
    struct operation *next_ready;
};

/* Called once, without the lock. */
void schedule_start(void);
uint64_t schedule_random(uint64_t bound);

/* Copies the work's data. The one reference passes to the schedule on submission. */
struct operation *operation_create(CUcontext context, const struct work *work);
void operation_depend(struct operation *operation, struct operation *earlier);
void operation_submit(struct operation *operation);
/* Points a counted reference at another operation, or at NULL. */
void operation_assign(struct operation **reference, struct operation *operation);

/* Runs what is due, and sometimes one thing more. Keeps the lock. */
void schedule_advance(void);

/* These drop the lock while they wait. */
void schedule_wait_for(struct operation *operation);
void schedule_drain(CUcontext context, bool blocking_only);
void schedule_wait_for_room(CUcontext context);
void schedule_spend(uint64_t ns);

bool schedule_has_blocking_work(CUcontext context, uint64_t up_to_sequence);

#endif
