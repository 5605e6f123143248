#include "stats/sites/charge.h"

#include <execinfo.h>

#include "common/clock.h"
#include "stats/sites/python_frames.h"
#include "stats/sites/table.h"

/* A look at the stack costs the program microseconds, so unplaced time becomes due only once it is
 * 1/64 of all the time charged, or ALWAYS_DUE_NS. */
#define SMALLEST_DUE_PART 64
#define SMALLEST_HOST_DUE_NS (20 * NS_PER_MS)
#define ALWAYS_DUE_NS (200 * NS_PER_MS)

static atomic_bool started;
static bool in_python; /* constant once started */

void charge_start(bool has_interpreter)
{
    in_python = has_interpreter;
    /* The first backtrace loads the unwinder, which must not happen in the middle of a launch. */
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
    /* Time outside the hooked calls is placed at the next launch, where delay costs the most. */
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
