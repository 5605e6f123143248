#include "stats/sites/table.h"

#include <execinfo.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "stats/sites/native_frames.h"
#include "stats/sites/python_frames.h"

#define SITES_MAX 128
/* A look at the stack costs the program microseconds, so a debt falls due only once it is a
 * visible part of all the time charged. */
#define SMALLEST_DUE_PART 64
#define SMALLEST_HOST_DUE_NS (20 * NS_PER_MS)
#define ALWAYS_DUE_NS (200 * NS_PER_MS)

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

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct site sites[SITES_MAX];
static _Atomic uint64_t epoch;
static atomic_bool started;
static bool in_python; /* constant once started */

void charge_start(bool has_interpreter)
{
    in_python = has_interpreter;
    /* The first walk loads the unwinder, which must not happen in the middle of a launch. */
    void *frame;
    if (in_python)
        python_frames_start();
    else
        backtrace(&frame, 1);
    atomic_store(&started, true);
}

void charge_thread(struct program_thread *thread, enum activity call, uint64_t idle_ns,
                   uint64_t busy_ns)
{
    static uint64_t charged_ns;
    if (!atomic_load(&started) || !thread || !(idle_ns + busy_ns) ||
        (in_python && !threads_is_main(thread)))
        return;
    charged_ns += idle_ns + busy_ns;
    uint64_t unplaced_ns = relaxed_add(&thread->unplaced[call].idle_ns, idle_ns) + idle_ns +
                           relaxed_add(&thread->unplaced[call].busy_ns, busy_ns) + busy_ns;
    /* Host time falls due at a launch, which has the least to spare. */
    if ((call == ACTIVITY_HOST_WAITING || call == ACTIVITY_HOST_RUNNING) &&
        unplaced_ns < SMALLEST_HOST_DUE_NS)
        return;
    if (unplaced_ns >= charged_ns / SMALLEST_DUE_PART || unplaced_ns >= ALWAYS_DUE_NS)
        atomic_fetch_or(&thread->due_activities, 1U << call);
}

void charge_host(struct program_thread *thread, struct program_thread *main_thread,
                 enum activity activity, uint64_t idle_ns)
{
    if (!atomic_load(&started) || !in_python)
        charge_thread(thread, activity, idle_ns, 0);
    else if (main_thread)
        python_frames_charge(activity, idle_ns, 0);
}

void charge_place_due(struct program_thread *self, enum activity call)
{
    const enum activity due[] = {call, ACTIVITY_HOST_WAITING, ACTIVITY_HOST_RUNNING};
    struct place place = {0};
    if (atomic_load(&started) && !in_python)
        backtrace(place.frames, SITE_FRAMES);
    for (size_t i = 0; i < sizeof due / sizeof *due; i++) {
        struct unplaced_time *unplaced = &self->unplaced[due[i]];
        if (!(atomic_fetch_and(&self->due_activities, ~(1U << due[i])) & 1U << due[i]))
            continue;
        if (in_python)
            python_frames_charge(due[i], atomic_exchange(&unplaced->idle_ns, 0),
                                 atomic_exchange(&unplaced->busy_ns, 0));
        else
            site_table_record(&place, due[i], unplaced);
    }
}

static uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash;
}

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

/* In a full table a new place takes the cheapest one's slot. */
static void add(const struct place *place, enum cause cause, struct amounts amounts)
{
    if (!(amounts.idle_ns + amounts.busy_ns))
        return;
    uint64_t hash = hash_bytes(cause + 1, place->line, strlen(place->line));
    hash = hash_bytes(hash, place->frames, sizeof place->frames) | 1;
    pthread_mutex_lock(&lock);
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
    pthread_mutex_unlock(&lock);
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
        list[i].confirmed.idle_ns = idle_ns < time_ns ? idle_ns : time_ns;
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
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += 2;
    if (pthread_mutex_timedlock(&lock, &limit) != 0)
        return;
    for (struct site *site = sites; site < sites + SITES_MAX; site++) {
        catch_up(site);
        list[count] = *site;
        list[count].latest = (struct amounts){0};
        list[count].confirmed.idle_ns = (uint64_t)((double)site->confirmed.idle_ns * factor);
        list[count].confirmed.busy_ns = (uint64_t)((double)site->confirmed.busy_ns * factor);
        count += total_ns(&list[count]) != 0;
    }
    pthread_mutex_unlock(&lock);

    share_sync_idle(list, count, report->sync.idle_after_ns);
    qsort(list, count, sizeof *list, costliest_first);
    for (size_t i = 0; i < count; i++)
        add_to_report(report, &list[i]);
}
