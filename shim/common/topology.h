/* How much of this machine one process may use, and where a GPU sits in it.
 * Each call reads /sys and /proc afresh: any thread, no lock. */
#ifndef FEEDSHIM_COMMON_TOPOLOGY_H
#define FEEDSHIM_COMMON_TOPOLOGY_H

#include <sched.h>
#include <stdbool.h>

#include "common/ranks.h"

/* `root` is put before the paths /sys and /proc: "" for this machine, a folder in tests. */

struct cpu_budget {
    unsigned allowed;     /* CPUs in the calling thread's affinity mask */
    unsigned quota;       /* whole CPUs of the tightest cgroup quota (at least 1); 0: none */
    unsigned local_ranks; /* ranks of this job on this node, at least 1 */
    unsigned share;       /* CPUs that this process can fairly keep busy, at least 1 */
};
struct cpu_budget topology_cpu_budget(const char *root);

/* ranks_on_node(), completed from the machine where the launcher's variables say too little. */
struct local_ranks topology_local_ranks(const char *root);
/* How many processes this one's parent has started afresh with Python's multiprocessing, as
 * torch.multiprocessing.spawn does; 0 if this is not one of them. */
unsigned topology_spawned(const char *root);
/* The process id of this process's parent; 0 if unknown. */
unsigned topology_parent(const char *root);

/* The NUMA node of a PCI device as cuDeviceGetPCIBusId names it; -1 if unknown or the only one. */
int topology_gpu_node(const char *root, const char *pci_bus_id);
bool topology_node_cpus(const char *root, int node, cpu_set_t *cpus);

/* The one-way payload rate of the device's PCIe link in bytes a second; 0 if unknown. */
double topology_link_rate(const char *root, const char *pci_bus_id);

/* Under ulimit -v, a mapping that only saves time could be the one that the program lacks. */
bool topology_limits_address_space(void);

#endif
