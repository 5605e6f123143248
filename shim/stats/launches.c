/* Counts kernel and graph launches, and marks their stream and device as having work. The first
 * launch on a device opens its window and starts the sampler. Runs on the launching thread; a
 * launch on a stream that is already watched takes no lock unless a call site is due. */
#include "stats/stats.h"

#include "common/hot.h"
#include "stats/records/backlog.h"
#include "stats/records/pause_gate.h"
#include "stats/sampler/sampler.h"
#include "stats/sites/charge.h"

/* Looking up CU_STREAM_LEGACY or CU_STREAM_PER_THREAD costs a cuCtxGetCurrent. After
 * SETTLED_LAUNCHES on one stream, a thread reuses its last answer (`habit`) and looks up only every
 * LAUNCHES_PER_LOOK_UP launches, or when the handle differs or there has been a pause. */
#define SETTLED_LAUNCHES 256
#define LAUNCHES_PER_LOOK_UP 17

static THREAD_LOCAL struct {
    CUstream handle;
    struct watched_stream *stream;
    struct device *device;
    uint64_t pauses;
    unsigned same_in_a_row, look_ups_to_skip;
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
    habit.look_ups_to_skip = habit.same_in_a_row == SETTLED_LAUNCHES ? LAUNCHES_PER_LOOK_UP - 1 : 0;
    habit.handle = handle;
    habit.stream = stream;
    habit.device = stream ? stream->device : NULL;
    habit.pauses = pauses;
    return stream != NULL;
}

/* Uses no locked instruction, so threads that launch on one device at once may lose a count in
 * `device->launches`. The sampler needs only its change and pace; the report's total comes from the
 * threads' own counts. */
HOT void stats_launch(CUstream handle)
{
    struct program_thread *self = threads_self();
    relaxed_bump(&self->launches, 1);
    if (self->expects_no_wait) /* never so in the shared slot */
        self->expects_no_wait = false;
    uint64_t pauses = relaxed_load(&pause_gate_pauses);
    if (habit.look_ups_to_skip && handle == habit.handle && pauses == habit.pauses)
        habit.look_ups_to_skip--;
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
