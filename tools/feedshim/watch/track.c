#include "watch/track.h"

#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "job/job.h"
#include "job/live.h"
#include "job/read.h"
#include "job/stretch.h"
#include "report/period.h"

/* `recent` covers one to two spans. A span has enough steps to time them, if they are not rare. */
#define SHORTEST_SPAN_NS (3 * NS_PER_S)
#define LONGEST_SPAN_NS (60 * NS_PER_S)
#define STEPS_IN_A_SPAN 4
#define SHORTEST_STALL_NS (5 * NS_PER_S)
#define STEPS_IN_A_STALL 3

struct track *track_new(const char *path)
{
    struct track *track = cli_allocate(1, sizeof *track);
    track->path = cli_format("%s", path);
    return track;
}

static void set_snapshots(struct track *track, struct report *base, struct report *next_base,
                          struct report *latest)
{
    struct report *old[] = {track->base, track->next_base, track->latest};
    for (size_t i = 0; i < 3; i++)
        if ((i == 0 || old[i] != old[i - 1]) && old[i] != base && old[i] != next_base &&
            old[i] != latest)
            free(old[i]);
    track->base = base;
    track->next_base = next_base;
    track->latest = latest;
}

void track_free(struct track *track)
{
    set_snapshots(track, NULL, NULL, NULL);
    free(track->recent);
    free(track->path);
    free(track);
}

void track_note_version(struct track *track, const struct stat *version, uint64_t now_ns)
{
    const struct stat *old = &track->version;
    if (version->st_ino == old->st_ino && version->st_size == old->st_size &&
        version->st_mtim.tv_sec == old->st_mtim.tv_sec &&
        version->st_mtim.tv_nsec == old->st_mtim.tv_nsec)
        return;
    track->version = *version;
    track->is_unread = true;
    track->changed_at_ns = now_ns;
}

static uint64_t work_of(const struct report *report)
{
    return report->launches + report_all_copies(&report->directions[DIRECTION_UPLOAD]).count +
           report_all_copies(&report->directions[DIRECTION_DOWNLOAD]).count;
}

static bool is_a_span(const struct report *from, const struct report *to)
{
    uint64_t length_ns = to->elapsed_ns - from->elapsed_ns;
    uint64_t steps = excess_u64(job_batches(to), job_batches(from));
    bool has_steps = job_batches(to) == 0 || steps >= STEPS_IN_A_SPAN ||
                     to->steady.step_median_ns * STEPS_IN_A_SPAN < SHORTEST_SPAN_NS;
    return length_ns >= (has_steps ? SHORTEST_SPAN_NS : LONGEST_SPAN_NS);
}

static void start_afresh(struct track *track, struct report *report)
{
    if (!report->complete && live_is_held(track->path))
        live_count_on(report);
    set_snapshots(track, report, report, report);
    track->elapsed_at_work_ns = report->elapsed_ns;
    track->history_count = 0;
}

void track_read(struct track *track, uint64_t now_ns)
{
    struct report *report = cli_allocate(1, sizeof *report);
    track->is_unread = false;
    track->read_at_ns = now_ns;
    cli_divert_messages(track->problem, sizeof track->problem);
    if (!S_ISREG(track->version.st_mode))
        cli_message("%s: not a regular file", track->path);
    bool is_read = S_ISREG(track->version.st_mode) && read_report(track->path, report);
    cli_divert_messages(NULL, 0);
    if (!is_read) {
        free(report);
        return;
    }
    track->problem[0] = '\0';

    const struct report *last = track->latest;
    if (!last || stretch_process_order(last, report) != 0 ||
        report->elapsed_ns < last->elapsed_ns) {
        start_afresh(track, report);
    } else {
        if (work_of(report) != work_of(last))
            track->elapsed_at_work_ns = report->elapsed_ns;
        if (is_a_span(track->next_base, report))
            set_snapshots(track, track->next_base, report, report);
        else
            set_snapshots(track, track->base, track->next_base, report);
    }
    track->state = TRACK_RUNNING;
    track->quiet_when_changed_ns = report->now.quiet_ns;
    track->recent = track->recent ? track->recent : cli_allocate(1, sizeof *report);
    *track->recent = *report;
    if (track->base != report)
        stretch_subtract(track->recent, track->base);
}

/* Where locks cannot be seen, a file that has just changed is still a running process's. */
static bool is_alive(const struct track *track, uint64_t now_ns)
{
    bool has_changed = track->base != track->latest || track->is_unread;
    return (has_changed && now_ns - track->changed_at_ns < LIVE_OVERDUE_NS) ||
           live_is_held(track->path) ||
           (!has_changed &&
            clock_read_ns(CLOCK_REALTIME) / NS_PER_S <
                (uint64_t)track->version.st_mtim.tv_sec + LIVE_OVERDUE_NS / NS_PER_S);
}

void track_update(struct track *track, uint64_t now_ns)
{
    struct report *latest = track->latest;
    if (!latest || !track_is_live(track))
        return;
    if (latest->complete || !is_alive(track, now_ns)) {
        track->state = latest->complete ? TRACK_ENDED : TRACK_GONE;
        *track->recent = *latest;
        struct report_period period = report_judged(latest);
        track->span_ns = period.window_ns;
        track->idle_share = period_idle_share(&period);
        return;
    }
    /* A file that is not rewritten has nothing new to tell. */
    uint64_t age_ns = track->is_unread ? 0 : now_ns - track->changed_at_ns;
    uint64_t quiet_ns = track->quiet_when_changed_ns + age_ns;
    if (latest->window_ns > 0 && quiet_ns > LIVE_OVERDUE_NS)
        latest->now.quiet_ns = quiet_ns;
    uint64_t no_launch_ns = latest->elapsed_ns - track->elapsed_at_work_ns + age_ns;
    uint64_t stall_ns = max_u64(SHORTEST_STALL_NS, STEPS_IN_A_STALL * latest->steady.step_p95_ns);

    track->state = TRACK_RUNNING;
    struct report_period period = report_judged(track->recent);
    track->span_ns = period.window_ns + latest->now.quiet_ns;
    track->idle_share =
        min_double(share_of(period_idle_ns(&period) + latest->now.quiet_ns, track->span_ns), 1);
    if (latest->window_ns > 0 && latest->now.quiet_ns >= stall_ns) {
        track->state = TRACK_QUIET;
        track->stalled_ns = track->span_ns = latest->now.quiet_ns;
        track->idle_share = 1;
    } else if (latest->window_ns > 0 && no_launch_ns >= stall_ns) {
        track->state = TRACK_NO_LAUNCH;
        track->stalled_ns = no_launch_ns;
    }
    if (track->history_count == TRACK_HISTORY)
        memmove(track->history, track->history + 1, --track->history_count * sizeof(float));
    track->history[track->history_count++] = (float)track->idle_share;
}
