/* Follows one report file: its latest snapshot, the last few seconds, and whether it has stalled.
 * Times named `_at_ns` are of the monotonic clock here, so that no other node's clock matters. */
#ifndef FEEDSHIM_WATCH_TRACK_H
#define FEEDSHIM_WATCH_TRACK_H

#include <sys/stat.h>

#include "report/model.h"

#define TRACK_HISTORY 60

/* In the order in which they need attention. */
enum track_state {
    TRACK_QUIET,     /* the GPU has had no work for a while */
    TRACK_NO_LAUNCH, /* it is still at old work, as in a collective that hangs */
    TRACK_RUNNING,
    TRACK_GONE, /* without a final report: killed */
    TRACK_ENDED,
};

struct track {
    char *path;
    unsigned job;      /* tracks of one job have the same number */
    bool is_listed;    /* the latest search found the file */
    char problem[512]; /* why it cannot be read, or empty */

    struct stat version; /* as last seen */
    bool is_unread;      /* that version */
    uint64_t changed_at_ns, read_at_ns;

    /* Snapshots, oldest first; neighbours may be the same. NULL until one has been read. */
    struct report *base, *next_base, *latest;
    struct report *recent; /* from base to latest, or the whole run if they are the same */
    uint64_t quiet_when_changed_ns;
    uint64_t elapsed_at_work_ns; /* of the first snapshot that had the latest launch or copy */

    enum track_state state;
    uint64_t stalled_ns;          /* in the first two states */
    uint64_t span_ns;             /* `recent` and the quiet time after it */
    double idle_share;            /* of that span */
    float history[TRACK_HISTORY]; /* idle_share at each refresh, oldest first */
    size_t history_count;
};

struct track *track_new(const char *path);
void track_free(struct track *track);

void track_note_version(struct track *track, const struct stat *version, uint64_t now_ns);
/* Reads the file. A failure is kept in `problem`, and leaves the snapshots as they were. */
void track_read(struct track *track, uint64_t now_ns);
/* Once for each refresh: sets the state, the idle share, and the quiet time in `latest`. */
void track_update(struct track *track, uint64_t now_ns);

static inline bool track_is_live(const struct track *track)
{
    return track->state <= TRACK_RUNNING;
}

#endif
