#include "copy/workers/affinity.h"

#include <stdbool.h>
#include <unistd.h>

#include "common/clock.h"

/* Where several crews share the CPUs, their workers are shuffled by every copy. */
#define MOVE_PERIOD_NS (20 * NS_PER_MS)

static int current_cpu(void)
{
    int cpu = sched_getcpu();
    return cpu < CPU_SETSIZE ? cpu : -1;
}

void seating_note_leader(struct seating *seating)
{
    seating->leader_cpu = current_cpu();
}

struct seat seat_take(struct seating *seating)
{
    return (struct seat){.seating = seating, .avoided_cpu = -1, .cpu = -1};
}

/* A mask that the whole process was given may happen to be the one that this worker chose. */
static bool read_allowed(struct seat *seat)
{
    cpu_set_t cpus;
    cpu_set_t main_cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0 ||
        sched_getaffinity(getpid(), sizeof main_cpus, &main_cpus) != 0)
        return false;
    if (!CPU_EQUAL(&cpus, &seat->chosen) || CPU_EQUAL(&cpus, &main_cpus))
        seat->allowed = seat->chosen = cpus;
    return true;
}

static void choose(struct seat *seat, const cpu_set_t *cpus)
{
    if (CPU_COUNT(cpus) > 0 && sched_setaffinity(0, sizeof *cpus, cpus) == 0)
        seat->chosen = *cpus;
}

static void avoid_leader(struct seat *seat)
{
    int leader_cpu = seat->seating->leader_cpu;
    if (leader_cpu == seat->avoided_cpu || leader_cpu < 0)
        return;
    seat->avoided_cpu = leader_cpu;
    if (!read_allowed(seat))
        return;
    cpu_set_t cpus = seat->allowed;
    CPU_CLR(leader_cpu, &cpus);
    choose(seat, &cpus);
}

static void note_cpu(struct seat *seat)
{
    int cpu = current_cpu();
    if (cpu == seat->cpu)
        return;
    if (seat->cpu >= 0)
        seat->seating->workers_on[seat->cpu]--;
    if (cpu >= 0)
        seat->seating->workers_on[cpu]++;
    seat->cpu = cpu;
}

static void move_to_vacant_cpu(struct seat *seat)
{
    if (!read_allowed(seat))
        return;
    cpu_set_t usual = seat->chosen;
    cpu_set_t vacant = usual;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (seat->seating->workers_on[cpu] > 0)
            CPU_CLR(cpu, &vacant);
    choose(seat, &vacant);
    note_cpu(seat);
    if (!CPU_EQUAL(&seat->chosen, &usual))
        choose(seat, &usual);
}

void seat_before_sleep(struct seat *seat)
{
    avoid_leader(seat);
    note_cpu(seat);
    if (seat->cpu < 0 || seat->seating->workers_on[seat->cpu] == 1 ||
        clock_now_ns() < seat->next_move_ns)
        return;
    seat->next_move_ns = clock_now_ns() + MOVE_PERIOD_NS;
    move_to_vacant_cpu(seat);
}

void seat_after_sleep(struct seat *seat)
{
    if (current_cpu() == seat->seating->leader_cpu)
        avoid_leader(seat);
}
