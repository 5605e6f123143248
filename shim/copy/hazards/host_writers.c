#include "copy/hazards/host_writers.h"

#include <stdatomic.h>

#include "common/lock.h"
#include "copy/hazards/captures.h"
#include "copy/hazards/flags.h"
#include "driver/driver.h"
#include "driver/own_calls.h"

#define MAX_MARKERS 256

/* An event recorded after a stream's latest host writer: once it completes, so have they all. */
static struct marker {
    CUcontext context; /* NULL: free */
    CUevent event;
    uint64_t stream;    /* 0 once the stream is destroyed: its handle may be reused */
    unsigned recorders; /* threads in cuEventRecord on this event */
    bool is_pending;
} markers[MAX_MARKERS];
static size_t marker_count;

/* Guards the markers. Never held across cuEventRecord, which blocks while a stream is full. */
static struct lock lock = LOCK_INITIALIZER(LOCK_HOST_WRITERS);
static atomic_uint being_queued; /* calls between host_writers_begin and _end */
static atomic_bool has_lost_track;
static atomic_bool has_signal_memory;

void host_writers_lose_track(void)
{
    has_lost_track = true;
}

static bool is_unfinished(struct marker *marker)
{
    INVARIANT(lock_is_held(LOCK_HOST_WRITERS));
    if (marker->recorders > 0)
        return true;
    if (marker->is_pending && driver.cuEventQuery(marker->event) == CUDA_SUCCESS)
        marker->is_pending = false;
    return marker->is_pending;
}

/* The stream's own marker, else a finished one of the context, else a new one; NULL if none. */
static struct marker *find_marker(CUcontext context, uint64_t stream)
{
    for (size_t i = 0; i < marker_count; i++)
        if (markers[i].context == context && markers[i].stream == stream)
            return &markers[i];
    for (size_t i = 0; i < marker_count; i++)
        if (markers[i].context == context && !is_unfinished(&markers[i]))
            return &markers[i];

    size_t i = 0;
    while (i < marker_count && markers[i].context)
        i++;
    if (i == MAX_MARKERS ||
        driver.cuEventCreate(&markers[i].event, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)
        return NULL;
    markers[i].context = context;
    marker_count += i == marker_count;
    return &markers[i];
}

static bool record_marker(CUcontext context, CUstream stream)
{
    uint64_t key = own_calls_stream_key(stream);
    lock_take(&lock);
    struct marker *marker = find_marker(context, key);
    if (marker) {
        marker->stream = key;
        marker->is_pending = true;
        marker->recorders++;
    }
    lock_release(&lock);
    if (!marker)
        return false;

    CUresult result = driver.cuEventRecord(marker->event, stream);
    lock_take(&lock);
    INVARIANT(marker->recorders > 0 && marker->context == context);
    marker->recorders--;
    lock_release(&lock);
    return result == CUDA_SUCCESS;
}

static bool mark(CUstream stream)
{
    /* Captured work does not run until its graph is launched. */
    unsigned status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (captures_any() && driver.cuStreamIsCapturing(stream, &status) != CUDA_SUCCESS)
        return false;
    if (status != CU_STREAM_CAPTURE_STATUS_NONE)
        return true;

    CUcontext context = NULL;
    struct own_calls own_calls;
    if (driver.cuStreamGetCtx(stream, &context) != CUDA_SUCCESS ||
        !own_calls_begin(&own_calls, context))
        return false;
    bool marked = record_marker(context, stream);
    own_calls_end(&own_calls);
    return marked;
}

void host_writers_begin(void)
{
    being_queued++;
}

void host_writers_end(CUstream stream, bool was_queued)
{
    INVARIANT(being_queued > 0);
    if (was_queued && !has_lost_track && (!flags_may_stage() || !mark(stream)))
        host_writers_lose_track();
    being_queued--;
}

bool host_writers_pending(CUcontext context)
{
    if (being_queued > 0 || has_lost_track)
        return true;
    bool pending = false;
    lock_take(&lock);
    for (size_t i = 0; i < marker_count; i++)
        pending |=
            markers[i].context == context ? is_unfinished(&markers[i]) : markers[i].is_pending;
    lock_release(&lock);
    return pending;
}

void host_writers_note_signal_memory(void)
{
    has_signal_memory = true;
}

bool host_writers_may_await_host(void)
{
    return has_signal_memory;
}

void host_writers_stream_dropped(CUstream stream)
{
    lock_take(&lock);
    for (size_t i = 0; i < marker_count; i++)
        if (markers[i].stream == (uintptr_t)stream)
            markers[i].stream = 0;
    lock_release(&lock);
}

void host_writers_context_dropped(CUcontext context, bool may_call_driver)
{
    lock_take(&lock);
    for (size_t i = 0; i < marker_count; i++) {
        struct marker *marker = &markers[i];
        if (marker->context != context || marker->recorders > 0)
            continue;
        if (may_call_driver)
            driver.cuEventDestroy_v2(marker->event);
        *marker = (struct marker){0};
    }
    lock_release(&lock);
}
