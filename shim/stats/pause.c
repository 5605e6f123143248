/* Keeps the statistics' driver calls away from graph captures, and from streams and contexts that
 * are being destroyed. Runs on the program's threads, and works through the pause gate. */
#include "stats/stats.h"

#include "driver/driver.h"
#include "stats/records/backlog.h"
#include "stats/records/event_pairs.h"
#include "stats/records/pause_gate.h"

void stats_pause(void)
{
    pause_gate_shut();
}

void stats_resume(void)
{
    pause_gate_reopen();
}

void stats_await_all(void)
{
    pause_gate_await_program();
    pause_gate_await_sampler(NULL);
}

/* A cuStreamQuery or cuEventQuery on one of the program's threads would invalidate a global-mode
 * capture on any device. The sampler is in relaxed capture mode, so it can harm only a capture in
 * the context that it queries. */
void stats_await_capture(CUstream handle)
{
    pause_gate_await_program();
    if (!pause_gate_sampler_is_inside())
        return;
    CUcontext context;
    bool is_known = driver.cuStreamGetCtx(handle, &context) == CUDA_SUCCESS;
    pause_gate_await_sampler(is_known ? device_of_context(context) : NULL);
}

void stats_await_device(CUdevice device)
{
    if (device >= 0 && device < REPORT_DEVICES)
        pause_gate_await_sampler(&devices[device]);
}

void stats_stream_dropped(CUstream handle, bool may_call_driver)
{
    (void)may_call_driver; /* events belong to the context, and are used again */
    const struct watched_stream *stream = streams_find(handle);
    if (!stream)
        return;
    pause_gate_await_sampler(stream->device);
    streams_drop(handle, event_pairs_drop_stream);
}

static void drop(struct ending ending, bool may_call_driver)
{
    pause_gate_await_sampler(ending.device);
    streams_drop_ending(ending, event_pairs_drop_stream);
    event_pairs_drop_ending(ending, may_call_driver);
    backlog_drop_ending(ending, may_call_driver);
}

void stats_context_dropped(CUcontext context, bool may_call_driver)
{
    pause_gate_await_program();
    const struct device *device = streams_device_of(context);
    if (device)
        drop((struct ending){device, context}, may_call_driver);
    allocations_drop_context(context);
}

void stats_device_dropped(CUdevice device, bool may_call_driver)
{
    if (device >= REPORT_DEVICES)
        return;
    pause_gate_await_program();
    drop((struct ending){.device = device == STATS_ANY_DEVICE ? NULL : &devices[device]},
         may_call_driver);
}
