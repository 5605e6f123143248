#include "stats/sites/charge.h"

#include <execinfo.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/numbers.h"
#include "common/text.h"
#include "python/stack.h"
#include "report/schema.h"
#include "stats/records/loaders.h"
#include "stats/records/scheduler.h"
#include "stats/sites/launch_probe.h"
#include "stats/sites/native_frames.h"
#include "stats/sites/native_wait.h"
#include "stats/sites/python_frames.h"
#include "stats/sites/table.h"

/* A look at its own stack costs the program microseconds, so unplaced time becomes due only once it
 * is 1/64 of all the time charged, or ALWAYS_DUE_NS. */
#define SMALLEST_DUE_PART 64
#define SMALLEST_HOST_DUE_NS (20 * NS_PER_MS)
#define ALWAYS_DUE_NS (200 * NS_PER_MS)
/* The sampler's looks cost only its own time. They thin out until each stands for this long. */
#define LOOK_DUE_PART 256
#define LONGEST_LOOK_NS (16 * NS_PER_MS)

static atomic_bool started;
static bool in_python; /* constant once started */

void charge_start(bool has_interpreter)
{
    in_python = has_interpreter && stack_start();
    if (has_interpreter && !in_python)
        log_info("cannot read this Python's stacks: sites are native frames");
    if (!in_python) {
        /* The first backtrace loads the unwinder, which must not happen in the middle of a launch.
         */
        void *frame;
        backtrace(&frame, 1);
        native_frames_start();
    }
    atomic_store(&started, true);
}

static bool is_outside_calls(enum activity activity)
{
    return activity == ACTIVITY_HOST_WAITING || activity == ACTIVITY_HOST_RUNNING;
}

/* A task interrupts whatever function is running, so it is reported in that one's place. */
static void name_task(const struct program_thread *thread, enum activity activity,
                      struct place *place)
{
    bool awaits_gil = activity == ACTIVITY_HOST_WAITING &&
                      stack_is_gil(scheduler_sleeper(relaxed_load(&thread->tid)).futex);
    if (place->task == TASK_LOADING && loaders_are_awaited()) /* a dataset reads a sample */
        place->task = TASK_NONE;
    if ((awaits_gil || activity == ACTIVITY_HOST_RUNNING) && stack_is_collecting())
        place->task = TASK_COLLECTION;
    else if (awaits_gil)
        place->task = TASK_GIL_WAIT;
    if (place->task == TASK_NONE)
        return;
    place->library[0] = '\0';
    text_set(place->function, sizeof place->function, report_task_texts[place->task]);
}

/* On the sampler. */
static bool look_at(const struct program_thread *thread, enum activity activity,
                    struct place *place)
{
    if (!in_python) {
        if (activity == ACTIVITY_HOST_RUNNING)
            return false;
        uintptr_t stack = scheduler_sleeper(relaxed_load(&thread->tid)).stack;
        return stack && native_wait_locate(stack, place);
    }
    if (!python_frames_locate(thread, place))
        return false;
    name_task(thread, activity, place);
    return true;
}

void charge_thread(struct program_thread *thread, enum activity activity, uint64_t idle_ns,
                   uint64_t busy_ns)
{
    static uint64_t charged_ns;
    if (!atomic_load(&started) || !thread || !(idle_ns + busy_ns))
        return;
    charged_ns += idle_ns + busy_ns;
    struct unplaced_time *unplaced = &thread->unplaced[activity];
    uint64_t unplaced_ns = relaxed_add(&unplaced->idle_ns, idle_ns) + idle_ns +
                           relaxed_add(&unplaced->busy_ns, busy_ns) + busy_ns;
    if (is_outside_calls(activity)) {
        if (unplaced_ns < min_u64(charged_ns / LOOK_DUE_PART, LONGEST_LOOK_NS))
            return;
        struct place place;
        bool is_in_loader = loaders_are_awaited();
        if (look_at(thread, activity, &place)) {
            place.is_own_work = place.task == TASK_NONE && !is_in_loader &&
                                !launch_probe_is_launching(thread, activity);
            site_table_record(&place, activity, unplaced);
            return;
        }
        /* The rest is placed at the next launch, where delay costs the most. */
        if (in_python || unplaced_ns < SMALLEST_HOST_DUE_NS)
            return;
    }
    if (unplaced_ns >= min_u64(charged_ns / SMALLEST_DUE_PART, ALWAYS_DUE_NS))
        atomic_fetch_or(&thread->due_activities, 1U << activity);
}

void charge_note_present(struct program_thread *thread, enum activity activity)
{
    struct place place;
    if (!atomic_load(&started) || !thread || !look_at(thread, activity, &place))
        place = (struct place){0};
    site_table_set_present(&place, activity);
}

void charge_place_due(struct program_thread *self, enum activity call)
{
    const enum activity due[] = {call, ACTIVITY_HOST_WAITING, ACTIVITY_HOST_RUNNING};
    struct place place = {0};
    bool is_found = atomic_load(&started) && (in_python ? python_frames_locate(self, &place)
                                                        : backtrace(place.frames, SITE_FRAMES) > 0);
    place.task = TASK_NONE; /* tasks are parts of the two host causes */
    for (size_t i = 0; i < sizeof due / sizeof *due; i++)
        if (atomic_fetch_and(&self->due_activities, ~(1U << due[i])) & 1U << due[i] && is_found)
            site_table_record(&place, due[i], &self->unplaced[due[i]]);
}
