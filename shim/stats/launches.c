#include "stats/stats.h"

#include "common/hot.h"
#include "stats/records/backlog.h"
#include "stats/records/pause_gate.h"
#include "stats/sampler/sampler.h"
#include "stats/sites/charge.h"

/* Finding an implicit stream's queue means asking the driver for the current context. A thread that
 * has long kept to one queue is asked only now and then, and at once after any pause. */
#define SETTLED_LAUNCHES 256
#define LAUNCHES_PER_LOOK_UP 17

static THREAD_LOCAL struct {
    CUstream handle;
    struct watched_stream *stream;
    struct device *device;
    uint64_t pauses;
    unsigned same_in_a_row, on_trust;
} habit;

HOT static bool look_up_stream(CUstream handle, uint64_t pauses)
{
    /* A launch into a capture runs nothing. */
    struct watched_stream *stream = pause_gate_is_shut() ? NULL : streams_find(handle);
    if (!stream)
        stream = streams_add(handle);
    if (stream != habit.stream)
        habit.same_in_a_row = 0;
    habit.same_in_a_row += stream && habit.same_in_a_row < SETTLED_LAUNCHES;
    habit.on_trust = habit.same_in_a_row == SETTLED_LAUNCHES ? LAUNCHES_PER_LOOK_UP - 1 : 0;
    habit.handle = handle;
    habit.stream = stream;
    habit.device = stream ? stream->device : NULL;
    habit.pauses = pauses;
    return stream != NULL;
}

/* No locked instruction: threads that launch on one device at once may lose a count there, where
 * only the change and its pace matter. */
HOT void stats_launch(CUstream handle)
{
    struct program_thread *self = threads_self();
    relaxed_bump(&self->launches, 1);
    if (self->expects_no_wait) /* never so in the shared slot */
        self->expects_no_wait = false;
    uint64_t pauses = relaxed_load(&pause_gate_pauses);
    if (habit.on_trust && handle == habit.handle && pauses == habit.pauses)
        habit.on_trust--;
    else if (!look_up_stream(handle, pauses))
        return;

    struct watched_stream *stream = habit.stream;
    struct device *device = habit.device;
    uint64_t number = relaxed_bump(&device->launches, 1);
    relaxed_store(&stream->launched, number);
    relaxed_store(&self->devices, relaxed_load(&self->devices) | device_bit(device));
    if (number == 1) {
        device_open_window(device);
        sampler_start();
    }
    if (relaxed_load(&device->backlog_check_due))
        backlog_check(stream, number);
    charge_at_call_end(self, ACTIVITY_NONE);
}
