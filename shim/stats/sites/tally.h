/* The sampled time of one place, kept so that any first part of the run can be left out later. No
 * state of its own: used under LOCK_SITES. */
#ifndef FEEDSHIM_STATS_SITES_TALLY_H
#define FEEDSHIM_STATS_SITES_TALLY_H

#include <stdint.h>

#define TALLY_BINS 80

/* By whether the GPU was idle or busy. */
struct amounts {
    uint64_t idle_ns, busy_ns;
    uint64_t own_idle_ns; /* a part of idle_ns: see `is_own_work` in place.h */
};

void amounts_add(struct amounts *sum, struct amounts more);
struct amounts amounts_scaled(struct amounts amounts, double factor);

/* Zeroed at first. An epoch ends whenever the GPU has had work; time of the present one may yet
 * turn out to lie after the window's end. */
struct tally {
    struct amounts total, latest;
    uint64_t latest_epoch;
    struct amounts bins[TALLY_BINS]; /* four to each doubling of `at_ns` */
};

void tally_add(struct tally *tally, struct amounts amounts, uint64_t epoch, uint64_t at_ns);

/* An estimate of the part from `start_ns` to the window's end; exact from 0. */
struct amounts tally_since(const struct tally *tally, uint64_t epoch, uint64_t start_ns,
                           uint64_t window_ns);

#endif
