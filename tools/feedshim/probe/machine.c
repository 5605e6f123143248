#include "probe/machine.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/statvfs.h>

#include "common/topology.h"
#include "common/units.h"

#define FEW_CPUS 4
#define LITTLE_SHARED_MEMORY (UINT64_C(1) << 30)

void machine_print_line(const char *label, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    printf("%-10s", label);
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
}

void machine_print_driver(const struct probe *probe)
{
    machine_print_line("Driver", "CUDA %d.%d%s", probe->driver_version / 1000,
                       probe->driver_version % 1000 / 10,
                       probe->fake_driver ? ", the fake driver of feedshim's tests" : "");
}

void machine_print_gpus(const struct probe *probe)
{
    for (int device = 0; device < probe->gpu_count && device < PROBE_GPUS; device++) {
        const struct probe_gpu *gpu = &probe->gpus[device];
        char label[16];
        char link[48] = "";
        char numa[48] = "NUMA: one node, or not known";
        snprintf(label, sizeof label, "GPU %d", device);
        double link_rate = topology_link_rate("", gpu->bus_id);
        if (link_rate > 0)
            snprintf(link, sizeof link, ", link %.0f GB/s", link_rate / 1e9);
        int node = topology_gpu_node("", gpu->bus_id);
        if (node >= 0)
            snprintf(numa, sizeof numa, "NUMA node %d", node);
        machine_print_line(label, "%s, %s%s, %s", gpu->name, units_size(gpu->bytes).text, link,
                           numa);
    }
}

static void print_cpus(void)
{
    struct cpu_budget cpus = topology_cpu_budget("");
    char quota[40] = "no cgroup quota";
    if (cpus.quota)
        snprintf(quota, sizeof quota, "cgroup quota of %u", cpus.quota);
    machine_print_line("CPUs", "%u allowed, %s, %u rank%s on this node: %u for each", cpus.allowed,
                       quota, cpus.local_ranks, cpus.local_ranks == 1 ? "" : "s", cpus.share);
    if (cpus.share < FEW_CPUS)
        machine_print_line("", "few: feedshim copies on several cores, so more would gain more");
}

static void print_shared_memory(void)
{
    struct statvfs shm;
    if (statvfs("/dev/shm", &shm) != 0) {
        machine_print_line("/dev/shm", "missing: PyTorch's DataLoader workers need it");
        return;
    }
    uint64_t available = (uint64_t)shm.f_bavail * shm.f_frsize;
    machine_print_line("/dev/shm", "%s free of %s", units_size(available).text,
                       units_size((uint64_t)shm.f_blocks * shm.f_frsize).text);
    if (available < LITTLE_SHARED_MEMORY)
        machine_print_line("", "little room for DataLoader batches; in Docker, raise --shm-size");
}

void machine_print_limits(void)
{
    print_cpus();
    print_shared_memory();
}
