#include "stats/sites/table.h"

#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/hash.h"
#include "common/lock.h"
#include "common/numbers.h"
#include "stats/sites/native_frames.h"

#define SITES_MAX 128

struct amounts {
    uint64_t idle_ns, busy_ns;
};

struct site {
    uint64_t hash; /* of the place and the cause; 0: free */
    struct place place;
    enum cause cause;
    struct amounts confirmed;
    struct amounts latest; /* confirmed too, once `epoch` has passed */
    uint64_t epoch;
};

static struct lock lock = LOCK_INITIALIZER(LOCK_SITES);
static struct site sites[SITES_MAX];
static _Atomic uint64_t epoch;

static uint64_t total_ns(const struct site *site)
{
    return site->confirmed.idle_ns + site->confirmed.busy_ns + site->latest.idle_ns +
           site->latest.busy_ns;
}

static void catch_up(struct site *site)
{
    uint64_t now = relaxed_load(&epoch);
    if (site->epoch == now)
        return;
    site->confirmed.idle_ns += site->latest.idle_ns;
    site->confirmed.busy_ns += site->latest.busy_ns;
    site->latest = (struct amounts){0};
    site->epoch = now;
}

/* In a full table a new place replaces the one with the least time. */
static void add(const struct place *place, enum cause cause, struct amounts amounts)
{
    if (!(amounts.idle_ns + amounts.busy_ns))
        return;
    uint64_t hash = hash_bytes(cause + 1, place->line, strlen(place->line));
    hash = hash_bytes(hash, place->frames, sizeof place->frames) | 1;
    lock_take(&lock);
    struct site *site = sites;
    for (struct site *other = sites; site->hash != hash && other < sites + SITES_MAX; other++)
        if (other->hash == hash || total_ns(other) < total_ns(site))
            site = other;
    if (site->hash != hash)
        *site = (struct site){.hash = hash, .place = *place, .cause = cause};
    if (place->library[0])
        memcpy(site->place.library, place->library, sizeof place->library);
    catch_up(site);
    site->latest.idle_ns += amounts.idle_ns;
    site->latest.busy_ns += amounts.busy_ns;
    lock_release(&lock);
}

void site_table_record(const struct place *place, enum activity activity,
                       struct unplaced_time *unplaced)
{
    struct amounts amounts = {atomic_exchange(&unplaced->idle_ns, 0),
                              atomic_exchange(&unplaced->busy_ns, 0)};
    if (!place)
        return;
    if (activity_is_small_copy(activity)) {
        /* While the GPU computes, a small copy is no more than a wait for it. */
        add(place, CAUSE_SYNC, (struct amounts){.busy_ns = amounts.busy_ns});
        amounts.busy_ns = 0;
    }
    add(place, activity == ACTIVITY_SYNC ? CAUSE_SYNC : activity_cause(activity), amounts);
}

void site_table_confirm(void)
{
    relaxed_add(&epoch, 1);
}

/* Synchronisations share the idle time that followed them by how long each blocked. */
static void share_sync_idle(struct site *list, size_t count, uint64_t idle_after_ns)
{
    uint64_t blocked_ns = 0;
    for (size_t i = 0; i < count; i++)
        blocked_ns += list[i].cause == CAUSE_SYNC ? total_ns(&list[i]) : 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t time_ns = total_ns(&list[i]);
        if (list[i].cause != CAUSE_SYNC)
            continue;
        uint64_t idle_ns = (uint64_t)((double)idle_after_ns * (double)time_ns / (double)blocked_ns);
        list[i].confirmed.idle_ns = min_u64(idle_ns, time_ns);
        list[i].confirmed.busy_ns = time_ns - list[i].confirmed.idle_ns;
    }
}

static int costliest_first(const void *one, const void *other)
{
    const struct site *pair[] = {one, other};
    uint64_t cost[2];
    for (size_t i = 0; i < 2; i++)
        cost[i] = pair[i]->confirmed.idle_ns + pair[i]->confirmed.busy_ns / 8;
    return (cost[0] < cost[1]) - (cost[0] > cost[1]);
}

/* Stacks that differ only above the frame that names them become one site. */
static void add_to_report(struct report *report, const struct site *site)
{
    struct report_site named = {.cause = site->cause};
    memcpy(named.where, site->place.line, sizeof named.where);
    memcpy(named.library, site->place.library, sizeof named.library);
    if (!named.where[0] && !native_frames_name_caller(site->place.frames, SITE_FRAMES, named.where))
        return;
    struct report_site *entry = report->sites;
    struct report_site *end = entry + report->site_count;
    while (entry < end && (entry->cause != named.cause || strcmp(entry->where, named.where) != 0))
        entry++;
    if (entry == report->sites + REPORT_SITES)
        return;
    if (entry == end)
        report->sites[report->site_count++] = named;
    entry->idle_ns += site->confirmed.idle_ns;
    entry->time_ns += total_ns(site);
}

void site_table_fill(struct report *report, double factor)
{
    static struct site list[SITES_MAX];
    size_t count = 0;
    /* With a limit: exit may come from a signal handler that interrupted the lock's holder. */
    if (!lock_take_within(&lock, 2 * NS_PER_S))
        return;
    for (struct site *site = sites; site < sites + SITES_MAX; site++) {
        catch_up(site);
        list[count] = *site;
        list[count].latest = (struct amounts){0};
        list[count].confirmed.idle_ns = (uint64_t)((double)site->confirmed.idle_ns * factor);
        list[count].confirmed.busy_ns = (uint64_t)((double)site->confirmed.busy_ns * factor);
        count += total_ns(&list[count]) != 0;
    }
    lock_release(&lock);

    share_sync_idle(list, count, report->sync.idle_after_ns);
    qsort(list, count, sizeof *list, costliest_first);
    for (size_t i = 0; i < count; i++)
        add_to_report(report, &list[i]);
}
