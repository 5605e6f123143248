#include "copy/ahead.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/thread.h"
#include "common/topology.h"
#include "copy/execute.h"
#include "copy/hazards/captures.h"
#include "copy/hazards/flags.h"
#include "copy/hazards/untouched.h"
#include "copy/host_copy.h"
#include "copy/pools/aliases.h"
#include "copy/pools/context.h"
#include "copy/pools/reclaim.h"
#include "driver/driver.h"
#include "driver/own_calls.h"
#include "stats/records/process.h"
#include "stats/stats.h"

#define POPULATE_READ 22                   /* MADV_POPULATE_READ, from Linux 5.14 */
#define SHORTEST_WAIT_NS (200 * NS_PER_US) /* that is worth an upload */
/* The stream's work may be waiting for this very thread, so catching up has a limit. Beside a step
 * that takes longer than this for each byte of its batch, the upload hardly counts. */
#define PATIENCE_NS_A_BYTE 8
#define MOST_PATIENCE_NS NS_PER_S

static atomic_bool has_handed_over;
static bool has_proof; /* constant after set_up */

/* A step may wait several times, and mostly for nothing. The upload is made in the wait that was
 * the longest in the step before. They are numbered from 1; threads that race here only lose time.
 */
static atomic_uint waits, longest_wait, chosen_wait;
static _Atomic uint64_t longest_wait_ns;

static void set_up(void)
{
    lock_take(&offers_lock);
    has_proof = untouched_can_be_proved();
    lock_release(&offers_lock);
}

bool ahead_is_on(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    /* An offer keeps a batch for longer, and maps it twice. */
    if (!process_is_original() || !reclaim_may_overlap() || topology_limits_address_space())
        return false;
    int saved_errno = errno;
    pthread_once(&once, set_up);
    errno = saved_errno;
    return true;
}

/* The driver numbers its allocations, so an alias of memory that has been freed is never taken. */
static char *alias_of_pinned(uint64_t start, size_t bytes)
{
    unsigned attribute = CU_POINTER_ATTRIBUTE_BUFFER_ID;
    uint64_t id = 0;
    void *value = &id;
    bool is_new;
    if (driver.cuPointerGetAttributes(1, &attribute, &value, start) != CUDA_SUCCESS || !id)
        return NULL;
    char *alias = aliases_get(start, bytes, id, &is_new);
    if (!alias || !is_new)
        return alias;
    lock_take(&offers_lock);
    bool has_begun = untouched_begin(start, bytes);
    lock_release(&offers_lock);
    /* This takes milliseconds, once. It fails if the mapping ends early. */
    if (has_begun && madvise(alias, bytes, POPULATE_READ) == 0)
        return alias;
    aliases_drop(start);
    return NULL;
}

/* A write through the alias cannot be seen. PyTorch gives an offer's memory to another batch if the
 * program resizes its storage. */
static void forget_ranges_within(uint64_t start, size_t bytes)
{
    lock_take(&offers_lock);
    for (struct offer *offer = offers; offer; offer = offer->next)
        for (struct offer_range *each = offer->ranges; each < offer->ranges + offer->range_count;
             each++)
            if (each->start < start + bytes && start < each->start + each->bytes)
                offer->is_refilled = true;
    lock_release(&offers_lock);
}

void ahead_fill(void *to, const void *from, size_t bytes)
{
    int saved_errno = errno;
    bool may_go_ahead = bytes >= plan_min_copy && ahead_is_on() && has_proof;
    char *alias = may_go_ahead ? alias_of_pinned((uintptr_t)to, bytes) : NULL;
    if (alias)
        forget_ranges_within((uintptr_t)to, bytes);
    host_copy(alias ? alias : to, from, bytes);
    errno = saved_errno;
}

uint64_t ahead_count_work(void)
{
    return offers_threads_work;
}

void ahead_offer(struct offer **handle, const uint64_t *ranges, size_t count, bool is_pinned)
{
    static uint64_t tags;
    int saved_errno = errno;
    struct offer *offer = ahead_is_on() ? calloc(1, sizeof *offer) : NULL;
    for (size_t i = 0; offer && i < count && offer->range_count < OFFER_RANGES; i++) {
        struct offer_range range = {.start = ranges[2 * i], .bytes = ranges[2 * i + 1]};
        if (range.bytes < plan_min_copy)
            continue;
        if (is_pinned && has_proof)
            range.alias = alias_of_pinned(range.start, range.bytes);
        offer->ranges[offer->range_count++] = range;
    }
    if (offer && offer->range_count > 0) {
        lock_take(&offers_lock);
        offer->tag = ++tags;
        offer->is_pinned = is_pinned;
        offer->sharings = offers_sharings;
        offer->next = offers;
        *handle = offers = offer;
        lock_release(&offers_lock);
    } else {
        free(offer);
    }
    errno = saved_errno;
}

static bool send_range(const struct offer *offer, const struct offer_range *range,
                       struct transfer *transfer, struct overlap *overlap)
{
    size_t sent;
    transfer->host = layout_linear((uintptr_t)range->alias, range->bytes);
    transfer->bytes = range->bytes;
    bool is_sent = offer->is_pinned ? overlap_queue(overlap, as_pointer(range->start), range->bytes,
                                                    &sent) == CUDA_SUCCESS
                                    : execute_stage_ahead(transfer, overlap);
    return is_sent && !overlap->is_full;
}

/* Between own_calls_begin and own_calls_end. */
static void upload_in(struct context *context, struct offer *offer)
{
    struct device_pool *pool = &context->device_pool;
    struct turn turn = {0};
    struct transfer transfer = {
        .direction = DIRECTION_UPLOAD, .is_async = true, .context = context, .turn = &turn};
    struct overlap overlap = {.transfer = &transfer, .is_open = true, .is_ahead = true};
    size_t room = device_pool_room(pool);
    bool is_sent = true;
    for (size_t i = 0; is_sent && i < offer->range_count; i++) {
        struct offer_range *range = &offer->ranges[i];
        if (!range->alias || overlap.bytes + range->bytes > room)
            continue;
        is_sent = overlap_has_block(&overlap);
        transfer.stream = pool->side_stream;
        is_sent = is_sent && send_range(offer, range, &transfer, &overlap);
        range->end_in_blocks = overlap.bytes;
    }
    offer->uploaded_bytes = overlap.bytes;
    for (size_t i = 0; !is_sent && i < offer->range_count; i++)
        offer->ranges[i].end_in_blocks = 0;
    for (size_t i = 0; i < overlap.block_count; i++) {
        offer->blocks[i] = overlap.blocks[i];
        device_pool_tag(pool, overlap.blocks[i], is_sent ? offer->tag : 0);
        device_pool_return(pool, overlap.blocks[i], pool->side_stream);
    }
}

static void upload(struct offer *offer, CUcontext handle)
{
    struct own_calls own_calls;
    if (!captures_hold_off(handle))
        return;
    if (own_calls_begin(&own_calls, NULL)) {
        offer->context = context_get(handle);
        if (offer->context && !offer->context->has_failed)
            upload_in(offer->context, offer);
        own_calls_end(&own_calls);
    }
    captures_allow(handle);
}

/* Under the lock, while the program cannot reach the offer's memory, and so cannot free it. */
static void begin_proof(struct offer *offer)
{
    for (size_t i = 0; i < offer->range_count; i++) {
        struct offer_range *range = &offer->ranges[i];
        bool is_new;
        if (!offer->is_pinned)
            range->alias = aliases_get(range->start, range->bytes, 0, &is_new);
        if (range->alias && !untouched_begin(range->start, range->bytes))
            range->alias = NULL;
    }
}

/* Any offer, or `only` that one. Also frees the blocks of batches on which the loop has begun to
 * compute. */
static struct offer *take_wanted(CUcontext handle, struct offer *const *only)
{
    struct offer *wanted = NULL;
    lock_take(&offers_lock);
    for (struct offer *offer = offers; offer; offer = offer->next) {
        if (offer->state == OFFER_UPLOADED && offer->period && offer->period != offers_period)
            offers_release_blocks(offer);
        if (offer->state == OFFER_WANTED && offer->target == handle && offers_is_private(offer) &&
            (!only || offer == *only))
            wanted = offer;
    }
    if (wanted) {
        begin_proof(wanted);
        wanted->state = OFFER_UPLOADING;
    }
    lock_release(&offers_lock);
    return wanted;
}

static void upload_wanted(CUcontext handle, struct offer *const *only)
{
    for (struct offer *offer; (offer = take_wanted(handle, only));) {
        upload(offer, handle);
        lock_take(&offers_lock);
        offer->state = OFFER_UPLOADED;
        lock_release(&offers_lock);
    }
}

static bool may_upload_to(CUcontext *current)
{
    return reclaim_may_overlap() && !flags_has_context_wait() &&
           driver.cuCtxGetCurrent(current) == CUDA_SUCCESS && *current;
}

struct ahead_wait ahead_wait_begin(void)
{
    if (!relaxed_load(&has_handed_over))
        return (struct ahead_wait){0};
    struct ahead_wait wait = {relaxed_add(&waits, 1) + 1, clock_now_ns()};
    CUcontext handle = NULL;
    if (wait.number == chosen_wait && may_upload_to(&handle))
        upload_wanted(handle, NULL);
    return wait;
}

void ahead_wait_end(struct ahead_wait wait)
{
    uint64_t length_ns = wait.start_ns ? clock_now_ns() - wait.start_ns : 0;
    if (length_ns > max_u64(relaxed_load(&longest_wait_ns), SHORTEST_WAIT_NS)) {
        relaxed_store(&longest_wait_ns, length_ns);
        relaxed_store(&longest_wait, wait.number);
    }
}

void ahead_want(struct offer *const *handle, CUcontext target)
{
    if (!process_is_original() || !has_proof)
        return;
    lock_take(&offers_lock);
    struct offer *offer = *handle;
    if (offer && offer->state == OFFER_WAITING && !offer->period) {
        offer->state = OFFER_WANTED;
        offer->target = target;
    }
    lock_release(&offers_lock);
}

/* Returns how many of the offer's bytes are ahead. */
static size_t send_now(struct offer *const *handle, CUcontext current)
{
    if (!reclaim_keep_contexts())
        return 0;
    ahead_want(handle, current);
    upload_wanted(current, handle);
    reclaim_release_contexts();
    size_t bytes = 0;
    lock_take(&offers_lock);
    const struct offer *offer = *handle;
    for (size_t i = 0; offer && offer->state == OFFER_UPLOADED && i < offer->range_count; i++)
        bytes = max_u64(bytes, offer->ranges[i].end_in_blocks);
    lock_release(&offers_lock);
    return bytes;
}

static CUresult query_legacy_stream(CUcontext current)
{
    CUresult result = CUDA_ERROR_NOT_SUPPORTED;
    if (!flags_may_stage() || !reclaim_keep_contexts())
        return result;
    if (captures_hold_off(current)) {
        result = driver.cuStreamQuery(CU_STREAM_LEGACY);
        captures_allow(current);
    }
    reclaim_release_contexts();
    return result;
}

static bool legacy_stream_drains(CUcontext current, size_t bytes)
{
    struct own_calls own_calls;
    if (!own_calls_begin(&own_calls, NULL))
        return false;
    uint64_t start_ns = stats_sync_begin();
    uint64_t deadline_ns = start_ns + min_u64(bytes * PATIENCE_NS_A_BYTE, MOST_PATIENCE_NS);
    CUresult result;
    while ((result = query_legacy_stream(current)) == CUDA_ERROR_NOT_READY &&
           clock_now_ns() < deadline_ns)
        thread_nap();
    stats_sync_end(start_ns);
    stats_engine_event(ENGINE_PACED, bytes);
    own_calls_end(&own_calls);
    return result == CUDA_SUCCESS;
}

/* A watchdog around next() must not take this wait for a slow loader. */
static bool is_alarm_near(void)
{
    struct itimerval timer = {0};
    getitimer(ITIMER_REAL, &timer);
    return timerisset(&timer.it_value) &&
           (uint64_t)timer.it_value.tv_sec <= MOST_PATIENCE_NS / NS_PER_S;
}

bool ahead_catch_up(struct offer *const *handle, CUcontext target)
{
    int saved_errno = errno;
    CUcontext current = NULL;
    bool may_wait =
        process_is_original() && !is_alarm_near() && may_upload_to(&current) && current == target;
    size_t bytes = may_wait ? send_now(handle, current) : 0;
    bool has_caught_up = bytes && legacy_stream_drains(current, bytes);
    errno = saved_errno;
    return has_caught_up;
}

void ahead_hand_over(struct offer *offer)
{
    if (!process_is_original())
        return;
    int saved_errno = errno;
    has_handed_over = true;
    if (atomic_exchange(&waits, 0) > 0) { /* else another loader's batch has just begun the step */
        chosen_wait = atomic_exchange(&longest_wait, 0);
        longest_wait_ns = 0;
    }
    lock_take(&offers_lock);
    if (offer->state == OFFER_WANTED)
        offer->state = OFFER_WAITING;
    offer->next_target = offer->target;
    offer->period = atomic_fetch_or(&offers_period, 1) | 1;
    offer->faults = untouched_count_faults();
    lock_release(&offers_lock);
    errno = saved_errno;
}

enum ahead_outcome ahead_withdraw(struct offer **handle, CUcontext *next_target,
                                  bool *was_behind_work)
{
    if (!process_is_original() || !*handle)
        return AHEAD_NONE;
    int saved_errno = errno;
    lock_take(&offers_lock);
    struct offer *offer = *handle;
    *handle = NULL;
    while (offer->state == OFFER_UPLOADING) {
        lock_release(&offers_lock);
        thread_nap();
        lock_take(&offers_lock);
    }
    struct offer **link = &offers;
    while (*link != offer)
        link = &(*link)->next;
    *link = offer->next;
    offers_release_blocks(offer);
    lock_release(&offers_lock);
    size_t wasted = excess_u64(offer->uploaded_bytes, offer->used_bytes);
    if (wasted)
        stats_engine_event(ENGINE_AHEAD_WASTED, wasted);
    enum ahead_outcome outcome = offer->was_in_doubt ? AHEAD_IN_DOUBT : AHEAD_WASTED;
    if (offer->used_bytes >= wasted)
        outcome = offer->used_bytes ? AHEAD_USED : AHEAD_NONE;
    log_debug("of a batch, %zu bytes went ahead and %zu were used%s", offer->uploaded_bytes,
              offer->used_bytes, offer->was_in_doubt ? ": there was a page fault" : "");
    *next_target = offer->next_target;
    *was_behind_work = offer->was_behind_work;
    free(offer);
    errno = saved_errno;
    return outcome;
}
