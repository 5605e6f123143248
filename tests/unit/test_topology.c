/* Each test builds a made-up /sys and /proc for a machine with 64 CPUs. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/sysfs.h"
#include "common/topology.h"
#include "unit.h"

#define STATUS "proc/thread-self/status"
#define BRIDGE "sys/devices/pci0/bridge/"
#define GPU BRIDGE "gpu/"

static void make_machine(void)
{
    clearenv();
    unit_write_file("sys/devices/system/cpu/online", "0-63\n");
    unit_write_file(STATUS, "Name:\tx\nCpus_allowed_list:\t0-255\nMems_allowed:\t1\n");
    unit_write_file(GPU "numa_node", "1\n");
    unit_write_file("sys/bus/pci/devices/other", "");
    ck_assert_int_eq(chdir(unit_folder()), 0);
    ck_assert_int_eq(symlink("../../../../" GPU, "sys/bus/pci/devices/0000:3b:00.0"), 0);
}

static struct cpu_budget budget(void)
{
    return topology_cpu_budget(unit_folder());
}

START_TEST(a_lone_process_has_its_affinity_mask)
{
    ck_assert_uint_eq(budget().share, 64);
    unit_write_file(STATUS, "Cpus_allowed_list:\t0-3,8\n");
    struct cpu_budget cpus = budget();
    ck_assert(cpus.allowed == 5 && cpus.quota == 0 && cpus.local_ranks == 1 && cpus.share == 5);
}
END_TEST

START_TEST(with_no_files_the_kernel_is_asked)
{
    cpu_set_t mask;
    ck_assert_int_eq(sched_getaffinity(0, sizeof mask, &mask), 0);
    ck_assert_uint_eq(topology_cpu_budget("/dev/null").share, CPU_COUNT(&mask));
}
END_TEST

START_TEST(the_tightest_v2_quota_up_the_tree_counts)
{
    unit_write_file("proc/self/cgroup", "0::/pods/a:b/app\n");
    unit_write_file("sys/fs/cgroup/pods/a:b/app/cpu.max", "max 100000\n");
    ck_assert_uint_eq(budget().quota, 0);
    unit_write_file("sys/fs/cgroup/pods/cpu.max", "1600000 100000\n");
    unit_write_file("sys/fs/cgroup/pods/a:b/cpu.max", "450000 100000\n");
    ck_assert_uint_eq(budget().share, 4);
    unit_write_file("sys/fs/cgroup/cpu.max", "50000 100000\n");
    ck_assert_uint_eq(budget().quota, 1);
}
END_TEST

START_TEST(a_v1_container_sees_its_group_at_the_top)
{
    unit_write_file("proc/self/cgroup", "5:cpuset:/x\n4:cpu,cpuacct:/docker/abc\n0::/\n");
    unit_write_file("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    unit_write_file("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    ck_assert_uint_eq(budget().quota, 0);
    unit_write_file("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "300000\n");
    ck_assert_uint_eq(budget().quota, 3);
}
END_TEST

START_TEST(torchrun_ranks_divide_the_mask_and_the_quota)
{
    setenv("LOCAL_WORLD_SIZE", "4", 1);
    unit_write_file(STATUS, "Cpus_allowed_list:\t0-15\n");
    ck_assert_uint_eq(budget().share, 4);
    unit_write_file("proc/self/cgroup", "0::/\n");
    unit_write_file("sys/fs/cgroup/cpu.max", "200000 100000\n");
    ck_assert_uint_eq(budget().share, 1);
}
END_TEST

START_TEST(bound_ranks_are_not_divided_twice)
{
    setenv("OMPI_COMM_WORLD_LOCAL_SIZE", "8", 1);
    unit_write_file(STATUS, "Cpus_allowed_list:\t8-15\n");
    ck_assert_uint_eq(budget().share, 8);
    unit_write_file(STATUS, "Cpus_allowed_list:\t0-31\n");
    ck_assert_uint_eq(budget().share, 8);
    unit_write_file("proc/self/cgroup", "0::/job/task\n");
    unit_write_file("sys/fs/cgroup/job/cpuset.cpus.effective", "0-31\n");
    ck_assert_uint_eq(budget().share, 4);
}
END_TEST

START_TEST(ranks_that_torchrun_has_bound_divide_the_launchers_mask)
{
    setenv("LOCAL_WORLD_SIZE", "4", 1);
    unit_write_file(STATUS, "Name:\tx\nPPid:\t7\nCpus_allowed_list:\t12-23\n");
    unit_write_file("proc/7/status", "Cpus_allowed_list:\t0-47\n");
    ck_assert_uint_eq(budget().share, 12);
    unit_write_file(STATUS, "Name:\tx\nPPid:\t7\nCpus_allowed_list:\t0-23\n");
    ck_assert_uint_eq(budget().share, 12);
    unit_write_file("proc/7/status", "Cpus_allowed_list:\t0-23\n");
    ck_assert_uint_eq(budget().share, 6);
}
END_TEST

#define ONE_TASK "SLURM_PROCID=0 SLURM_STEP_TASKS_PER_NODE=1 SLURM_STEP_NUM_NODES=1 "
#define SECOND_NODE "SLURM_PROCID=1 SLURM_NODEID=1 SLURM_STEP_NUM_NODES=2 "

static const struct {
    const char *variables;
    int rank;
    unsigned here;
} launchers[] = {
    /* Lightning */
    {ONE_TASK "LOCAL_RANK=5 NODE_RANK=0 WORLD_SIZE=8", 5, 8},
    {SECOND_NODE "LOCAL_RANK=5 NODE_RANK=1 WORLD_SIZE=16", 13, 8},
    {"LOCAL_RANK=1 NODE_RANK=0 WORLD_SIZE=2", 1, 2},
    {"LOCAL_RANK=5 NODE_RANK=3 WORLD_SIZE=64 NNODES=8", 29, 8},
    {"LOCAL_RANK=5 NODE_RANK=3 WORLD_SIZE=64", -1, 8}, /* no more ranks than GPUs */
    /* DeepSpeed, and torchrun */
    {ONE_TASK "RANK=6 LOCAL_RANK=2 LOCAL_SIZE=4 WORLD_SIZE=8", 6, 4},
    {ONE_TASK "RANK=6 LOCAL_RANK=2 LOCAL_WORLD_SIZE=4 WORLD_SIZE=8", 6, 4},
    /* A script that copies its task's numbers */
    {"SLURM_PROCID=6 SLURM_STEP_TASKS_PER_NODE=4 LOCAL_RANK=2 WORLD_SIZE=8", 6, 4},
    {"PMI_RANK=4 PMI_SIZE=8 LOCAL_RANK=0 NODE_RANK=1 WORLD_SIZE=8", 4, 1},
    {"WORLD_SIZE=8", -1, 1},
    {"LOCAL_RANK=-1", -1, 1},
};

START_TEST(a_launcher_inside_a_task_numbers_the_ranks)
{
    for (char name[] = "dev/nvidia0"; name[10] < '8'; name[10]++)
        unit_write_file(name, "");
    static char variables[256];
    snprintf(variables, sizeof variables, "%s", launchers[_i].variables);
    for (char *rest = variables; rest;)
        putenv(strsep(&rest, " "));
    ck_assert_int_eq(ranks_own(), launchers[_i].rank);
    ck_assert_uint_eq(budget().share, 64 / launchers[_i].here);
}
END_TEST

START_TEST(spawned_processes_count_each_other)
{
    unit_write_file(STATUS, "Name:\tx\nPPid:\t7\nCpus_allowed_list:\t0-31\n");
    unit_write_file("proc/7/task/7/children", "8 9 10 ");
    unit_write_file("proc/8/cmdline", "resource_tracker");
    unit_write_file("proc/9/cmdline", "--multiprocessing-fork");
    unit_write_file("proc/10/cmdline", "--multiprocessing-fork");
    ck_assert_uint_eq(budget().share, 32);
    unit_write_file("proc/self/cmdline", "--multiprocessing-fork");
    ck_assert_uint_eq(budget().share, 16);

    ck_assert_int_eq(ranks_of_spawned(1, 2), 1);
    setenv("SLURM_PROCID", "3", 1);
    ck_assert_int_eq(ranks_of_spawned(1, 2), 7);
    ck_assert_int_eq(ranks_of_spawned(1, 0), -1);
}
END_TEST

static const struct {
    const char *tasks, *node;
    unsigned ranks;
} slurm[] = {
    {"8", "0", 8}, {"4(x2),3", "1", 4}, {"4(x2),3", "2", 3}, {"4", "1", 1}, {"4(x", "0", 1}};

START_TEST(slurm_lists_the_tasks_of_each_node)
{
    setenv("SLURM_STEP_TASKS_PER_NODE", slurm[_i].tasks, 1);
    setenv("SLURM_NODEID", slurm[_i].node, 1);
    ck_assert_uint_eq(budget().local_ranks, slurm[_i].ranks);
}
END_TEST

START_TEST(a_gpu_has_a_node_with_cpus)
{
    unit_write_file("sys/devices/system/node/online", "0-1\n");
    unit_write_file("sys/devices/system/node/node1/cpulist", "16-31,48-63\n");
    ck_assert_int_eq(topology_gpu_node(unit_folder(), "0000:3B:00.0"), 1);
    ck_assert_int_eq(topology_gpu_node(unit_folder(), "00000000:3B:00.0"), 1);
    ck_assert_int_eq(topology_gpu_node(unit_folder(), "0000:3C:00.0"), -1);
    cpu_set_t cpus;
    ck_assert(topology_node_cpus(unit_folder(), 1, &cpus));
    ck_assert(CPU_COUNT(&cpus) == 32 && CPU_ISSET(48, &cpus) && !CPU_ISSET(32, &cpus));
    ck_assert(!topology_node_cpus(unit_folder(), 2, &cpus));
    unit_write_file("sys/devices/system/node/online", "1\n");
    ck_assert_int_eq(topology_gpu_node(unit_folder(), "0000:3B:00.0"), -1);
}
END_TEST

START_TEST(an_idle_link_counts_at_what_both_ends_can_do)
{
    ck_assert_double_eq(topology_link_rate(unit_folder(), "0000:3B:00.0"), 0);
    unit_write_file(GPU "current_link_speed", "2.5 GT/s PCIe\n");
    unit_write_file(GPU "current_link_width", "16\n");
    ck_assert_double_eq_tol(topology_link_rate(unit_folder(), "0000:3B:00.0"), 4e9, 1e7);
    unit_write_file(GPU "max_link_speed", "32.0 GT/s PCIe\n");
    ck_assert_double_eq_tol(topology_link_rate(unit_folder(), "0000:3B:00.0"), 63.02e9, 1e7);
    unit_write_file(BRIDGE "max_link_speed", "16.0 GT/s PCIe\n");
    ck_assert_double_eq_tol(topology_link_rate(unit_folder(), "0000:3B:00.0"), 31.51e9, 1e7);
}
END_TEST

static const char *const bad_lists[] = {"", "\n", "3-1", "1,", "1-", "1;2", "0-99999999999"};

START_TEST(malformed_lists_name_nothing)
{
    cpu_set_t cpus;
    ck_assert_uint_eq(sysfs_parse_list(bad_lists[_i], &cpus), 0);
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("topology");
    tcase_add_checked_fixture(tests, make_machine, NULL);
    tcase_add_test(tests, a_lone_process_has_its_affinity_mask);
    tcase_add_test(tests, with_no_files_the_kernel_is_asked);
    tcase_add_test(tests, the_tightest_v2_quota_up_the_tree_counts);
    tcase_add_test(tests, a_v1_container_sees_its_group_at_the_top);
    tcase_add_test(tests, torchrun_ranks_divide_the_mask_and_the_quota);
    tcase_add_test(tests, bound_ranks_are_not_divided_twice);
    tcase_add_test(tests, ranks_that_torchrun_has_bound_divide_the_launchers_mask);
    tcase_add_loop_test(tests, a_launcher_inside_a_task_numbers_the_ranks, 0, COUNT_OF(launchers));
    tcase_add_test(tests, spawned_processes_count_each_other);
    tcase_add_loop_test(tests, slurm_lists_the_tasks_of_each_node, 0, COUNT_OF(slurm));
    tcase_add_test(tests, a_gpu_has_a_node_with_cpus);
    tcase_add_test(tests, an_idle_link_counts_at_what_both_ends_can_do);
    tcase_add_loop_test(tests, malformed_lists_name_nothing, 0, COUNT_OF(bad_lists));
    return unit_run("topology", tests);
}
