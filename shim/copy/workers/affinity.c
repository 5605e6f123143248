#include "copy/workers/affinity.h"

#include <stdbool.h>
#include <unistd.h>

#include "common/clock.h"

/* The least time between a worker's moves. Where the workers of several GPUs or processes share the
 * CPUs, every copy shuffles them again, so moving each time would gain nothing. */
#define MOVE_PERIOD_NS (20 * NS_PER_MS)

static int current_cpu(void)
{
    int cpu = sched_getcpu();
    return cpu < CPU_SETSIZE ? cpu : -1;
}

void affinity_note_leader(struct placement *placement)
{
    placement->leader_cpu = current_cpu();
}

struct affinity affinity_init(struct placement *placement)
{
    return (struct affinity){.placement = placement, .avoided_cpu = -1, .cpu = -1};
}

/* Adopts a mask that was set from outside: one that differs from the worker's own choice, or that
 * equals the main thread's, since the whole process may be given that very choice. */
static bool read_allowed(struct affinity *affinity)
{
    cpu_set_t cpus;
    cpu_set_t main_cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0 ||
        sched_getaffinity(getpid(), sizeof main_cpus, &main_cpus) != 0)
        return false;
    if (!CPU_EQUAL(&cpus, &affinity->chosen) || CPU_EQUAL(&cpus, &main_cpus))
        affinity->allowed = affinity->chosen = cpus;
    return true;
}

static void choose(struct affinity *affinity, const cpu_set_t *cpus)
{
    if (CPU_COUNT(cpus) > 0 && sched_setaffinity(0, sizeof *cpus, cpus) == 0)
        affinity->chosen = *cpus;
}

static void avoid_leader(struct affinity *affinity)
{
    int leader_cpu = affinity->placement->leader_cpu;
    if (leader_cpu == affinity->avoided_cpu || leader_cpu < 0)
        return;
    affinity->avoided_cpu = leader_cpu;
    if (!read_allowed(affinity))
        return;
    cpu_set_t cpus = affinity->allowed;
    CPU_CLR(leader_cpu, &cpus);
    choose(affinity, &cpus);
}

static void note_cpu(struct affinity *affinity)
{
    int cpu = current_cpu();
    if (cpu == affinity->cpu)
        return;
    if (affinity->cpu >= 0)
        affinity->placement->workers_on[affinity->cpu]--;
    if (cpu >= 0)
        affinity->placement->workers_on[cpu]++;
    affinity->cpu = cpu;
}

static void move_to_vacant_cpu(struct affinity *affinity)
{
    if (!read_allowed(affinity))
        return;
    cpu_set_t usual = affinity->chosen;
    cpu_set_t vacant = usual;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (affinity->placement->workers_on[cpu] > 0)
            CPU_CLR(cpu, &vacant);
    choose(affinity, &vacant);
    note_cpu(affinity);
    if (!CPU_EQUAL(&affinity->chosen, &usual))
        choose(affinity, &usual);
}

void affinity_before_sleep(struct affinity *affinity)
{
    avoid_leader(affinity);
    note_cpu(affinity);
    if (affinity->cpu < 0 || affinity->placement->workers_on[affinity->cpu] == 1 ||
        clock_now_ns() < affinity->next_move_ns)
        return;
    affinity->next_move_ns = clock_now_ns() + MOVE_PERIOD_NS;
    move_to_vacant_cpu(affinity);
}

void affinity_after_sleep(struct affinity *affinity)
{
    if (current_cpu() == affinity->placement->leader_cpu)
        avoid_leader(affinity);
}
