/* How many ranks share this node, for launchers that do not say. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/numbers.h"
#include "common/sysfs.h"
#include "common/topology.h"
#include "common/units.h"

#define MOST_GPUS 64

unsigned topology_parent(const char *root)
{
    static const char label[] = "\nPPid:\t";
    char status[512];
    sysfs_read(status, sizeof status, "%s/proc/thread-self/status", root);
    const char *line = strstr(status, label);
    const char *digits = line ? line + strlen(label) : "";
    uint64_t parent;
    return units_read_digits(&digits, &parent) ? (unsigned)parent : 0;
}

/* Its command line then ends with this word. */
static bool was_spawned(const char *root, const char *process)
{
    static const char mark[] = "--multiprocessing-fork";
    char words[1024] = "";
    sysfs_read(words, sizeof words, "%s/proc/%s/cmdline", root, process);
    return memmem(words, sizeof words, mark, sizeof mark) != NULL;
}

unsigned topology_spawned(const char *root)
{
    if (!was_spawned(root, "self"))
        return 0;
    unsigned parent = topology_parent(root);
    char children[1024];
    sysfs_read(children, sizeof children, "%s/proc/%u/task/%u/children", root, parent, parent);
    unsigned count = 0;
    for (char *rest = children; rest && *rest;)
        count += was_spawned(root, strsep(&rest, " "));
    return count;
}

static unsigned count_gpus(const char *root)
{
    int saved_errno = errno;
    unsigned count = 0;
    for (unsigned i = 0; i < MOST_GPUS; i++) {
        char path[256];
        snprintf(path, sizeof path, "%s/dev/nvidia%u", root, i);
        count += access(path, F_OK) == 0;
    }
    errno = saved_errno;
    return count;
}

struct local_ranks topology_local_ranks(const char *root)
{
    struct local_ranks ranks = ranks_on_node();
    if (ranks.count > 1 && !ranks.may_span_nodes)
        return ranks;
    unsigned spawned = topology_spawned(root);
    if (spawned > 1)
        return (struct local_ranks){.count = spawned, .cpus = RANK_CPUS_PARENT};
    unsigned gpus = ranks.may_span_nodes ? count_gpus(root) : 0;
    if (gpus > 0)
        ranks.count = (unsigned)min_u64(ranks.count, gpus);
    return ranks;
}
