/* Counts kernel and graph launches, and marks their stream and device as having work. The first
 * launch on a device opens its window and starts the sampler. Runs on the launching thread; a
 * launch on a stream that is already watched takes no lock unless a call site is due. */
#include "stats/stats.h"

#include "stats/records/backlog.h"
#include "stats/records/pause_gate.h"
#include "stats/sampler/sampler.h"
#include "stats/sites/charge.h"

/* Uses no locked instruction, so threads that launch on one device at once may lose a count in
 * `device->launches`. The sampler needs only its change and pace; the report's total comes from the
 * threads' own counts. */
void stats_launch(CUstream handle)
{
    struct program_thread *self = threads_self();
    relaxed_bump(&self->launches, 1);
    relaxed_store(&self->is_in_memcpy, false); /* a signal handler may have left a memcpy */
    /* A launch into a capture runs nothing. */
    struct watched_stream *stream = pause_gate_is_shut() ? NULL : streams_find(handle);
    if (!stream && !(stream = streams_add(handle)))
        return;

    struct device *device = stream->device;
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
