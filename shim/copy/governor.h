/* Finds out whether staging pays, by timing it against the driver's own path on the program's real
 * copies, for each direction and class of size. Only copies on an idle stream count. */
#ifndef FEEDSHIM_COPY_GOVERNOR_H
#define FEEDSHIM_COPY_GOVERNOR_H

#include <stdbool.h>

#include "common/numbers.h"
#include "report/kinds.h"

#define GOVERNOR_SIZE_CLASSES 5
/* The head of a large copy that is left to the driver in order to time it. */
#define GOVERNOR_SAMPLE_BYTES (4 * MIB)

enum route {
    ROUTE_STAGE,
    ROUTE_STAGE_AFTER_SAMPLE,
    ROUTE_CALIBRATE,  /* the whole copy goes to the driver, to be timed */
    ROUTE_STEP_ASIDE, /* the driver is as fast */
};

struct estimate {
    double ns_per_byte;
    unsigned samples;
};

/* All zero at first. */
struct governor {
    struct size_class {
        struct estimate stock;
        struct estimate staged;
        uint64_t copies;
        uint64_t next_trial; /* while aside: the copy that is staged to see if things changed */
        uint64_t trial_gap;
        double savings_ns;
        uint64_t rest_until;
    } classes[DIRECTION_COUNT][GOVERNOR_SIZE_CLASSES];
};

struct copy_kind {
    enum direction direction;
    size_t bytes;
    bool can_split;
    bool must_stage; /* the user chose the number of threads */
};

/* What it has learnt outlives the device's contexts. */
struct governor *governor_of(int device);

/* Whether the copy is left to the driver without even being timed. If not, ask for its route. */
bool governor_skips(struct governor *governor, const struct copy_kind *kind);
enum route governor_route(struct governor *governor, const struct copy_kind *kind);
void governor_record(struct governor *governor, const struct copy_kind *kind, bool was_staged,
                     size_t timed_bytes, uint64_t elapsed_ns);

#endif
