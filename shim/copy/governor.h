/* Finds out whether staging pays, by timing it against the driver's own (stock) path on the
 * program's real copies, for each device, direction and class of size. Fresh destinations are
 * judged apart, since their page faults slow both paths several times over. Only copies on an idle
 * stream count. Runs on the program's threads; LOCK_GOVERNOR guards all governors, for a few
 * instructions. */
#ifndef FEEDSHIM_COPY_GOVERNOR_H
#define FEEDSHIM_COPY_GOVERNOR_H

#include <stdatomic.h>
#include <stdbool.h>

#include "common/numbers.h"
#include "copy/savings.h"
#include "report/kinds.h"

#define GOVERNOR_SIZE_CLASSES 5
/* The head of a large copy that is left to the driver in order to time it. */
#define GOVERNOR_SAMPLE_BYTES (4 * MIB)

enum route {
    ROUTE_STAGE,
    ROUTE_STAGE_AFTER_SAMPLE, /* the driver copies GOVERNOR_SAMPLE_BYTES first, to be timed */
    ROUTE_CALIBRATE,          /* the whole copy goes to the driver, to be timed */
    ROUTE_STEP_ASIDE,         /* the driver is as fast */
};

struct estimate {
    double ns_per_byte;
    unsigned samples;
};

/* All zero at first. */
struct governor {
    /* Pageable copies: in the high half how many have begun, in the low how many are running. */
    _Atomic uint64_t traffic;
    struct size_class {
        struct estimate stock;
        struct estimate staged;
        uint64_t copies;
        uint64_t next_trial; /* while staging does not pay: the next copy to try it all the same */
        uint64_t trial_gap;
        struct savings savings;
    } classes[DIRECTION_COUNT][GOVERNOR_SIZE_CLASSES], fresh_classes[GOVERNOR_SIZE_CLASSES];
};

struct copy_kind {
    enum direction direction;
    size_t bytes;
    bool can_split;  /* the driver can copy a head of it */
    bool must_stage; /* the user chose the number of threads */
    bool is_fresh;   /* a download into memory that has no pages yet */
};

/* What it has learnt outlives the device's contexts. */
struct governor *governor_of(int device);

enum route governor_route(struct governor *governor, const struct copy_kind *kind);
void governor_record(struct governor *governor, const struct copy_kind *kind, bool was_staged,
                     size_t timed_bytes, uint64_t elapsed_ns);

/* Around every pageable copy of the device. The second takes what the first returned, and tells
 * whether no other ran meanwhile. If one did, the time says nothing about the machine, and is worth
 * recording only as a first guess of the driver's: until it has one, the governor keeps asking. */
uint64_t governor_enter(struct governor *governor);
bool governor_leave(struct governor *governor, uint64_t mark);
bool governor_knows_stock(struct governor *governor, const struct copy_kind *kind);

#endif
