/* Check runs each test in a process of its own; one more thread plays leader and worker in turn. */
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include "copy/workers/affinity.h"
#include "unit.h"

static struct placement placement;
static int first, second; /* CPUs */

static void confine(pid_t thread, int one, int other)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(one, &cpus);
    CPU_SET(other, &cpus);
    ck_assert_int_eq(sched_setaffinity(thread, sizeof cpus, &cpus), 0);
}

static void expect_affinity(bool has_first, bool has_second)
{
    cpu_set_t cpus;
    ck_assert_int_eq(sched_getaffinity(0, sizeof cpus, &cpus), 0);
    ck_assert_int_eq(CPU_ISSET(first, &cpus), has_first);
    ck_assert_int_eq(CPU_ISSET(second, &cpus), has_second);
    ck_assert_int_eq(CPU_COUNT(&cpus), has_first + has_second);
}

static struct affinity worker_beside_leader_on(int cpu)
{
    confine(0, cpu, cpu);
    affinity_note_leader(&placement);
    confine(0, first, second);
    return affinity_init(&placement);
}

static void a_worker_keeps_off_the_leaders_cpu_wherever_that_is(void)
{
    struct affinity affinity = worker_beside_leader_on(first);
    affinity_before_sleep(&affinity);
    expect_affinity(false, true);
    placement.leader_cpu = second;
    affinity_after_sleep(&affinity);
    expect_affinity(true, false);
}

static void an_affinity_set_from_outside_is_never_widened(void)
{
    struct affinity affinity = worker_beside_leader_on(first);
    affinity_before_sleep(&affinity);
    confine(0, first, first);
    placement.leader_cpu = second;
    affinity_before_sleep(&affinity);
    placement.leader_cpu = first;
    affinity_before_sleep(&affinity);
    expect_affinity(true, false);
}

static void an_outside_affinity_equal_to_the_workers_choice_is_not_widened(void)
{
    struct affinity affinity = worker_beside_leader_on(first);
    affinity_before_sleep(&affinity);
    confine(getpid(), second, second);
    confine(0, second, second);
    placement.leader_cpu = second;
    affinity_before_sleep(&affinity);
    expect_affinity(false, true);
}

static void a_worker_leaves_a_shared_cpu_without_being_pinned(void)
{
    struct affinity affinity = worker_beside_leader_on(first);
    placement.leader_cpu = -1;
    placement.workers_on[first] = 1;
    affinity_before_sleep(&affinity);
    ck_assert_int_eq(placement.workers_on[first], 1);
    ck_assert_int_eq(placement.workers_on[second], 1);
    expect_affinity(true, true);
}

static void with_no_vacant_cpu_a_worker_stays(void)
{
    struct affinity affinity = worker_beside_leader_on(first);
    placement.workers_on[second] = 1;
    affinity_before_sleep(&affinity);
    ck_assert_int_eq(placement.workers_on[second], 2);
    expect_affinity(false, true);
}

static void (*const cases[])(void) = {
    a_worker_keeps_off_the_leaders_cpu_wherever_that_is,
    an_affinity_set_from_outside_is_never_widened,
    an_outside_affinity_equal_to_the_workers_choice_is_not_widened,
    a_worker_leaves_a_shared_cpu_without_being_pinned,
    with_no_vacant_cpu_a_worker_stays,
};

static void *run_case(void *index)
{
    cases[*(int *)index]();
    return NULL;
}

START_TEST(on_a_thread)
{
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, run_case, &_i), 0);
    pthread_join(thread, NULL);
}

static bool find_two_cpus(void)
{
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0 || CPU_COUNT(&cpus) < 2)
        return false;
    while (!CPU_ISSET(first, &cpus))
        first++;
    for (second = first + 1; !CPU_ISSET(second, &cpus);)
        second++;
    return true;
}

int main(void)
{
    if (!find_two_cpus()) {
        puts("affinity: skipped, since it takes two CPUs");
        return 0;
    }
    TCase *tests = tcase_create("affinity");
    tcase_add_loop_test(tests, on_a_thread, 0, COUNT_OF(cases));
    return unit_run("affinity", tests);
}
