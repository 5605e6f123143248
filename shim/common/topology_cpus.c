/* How many CPUs this process may keep busy. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "common/numbers.h"
#include "common/sysfs.h"
#include "common/text.h"
#include "common/topology.h"
#include "common/units.h"

#define FILE_SIZE 4096
/* Read beneath two other buffers, on a stack that may have 16 KiB. */
#define CPUSET_SIZE 1024

/* Reads one limit from a cgroup's folder, in CPUs; 0 if it sets none. */
typedef unsigned limit_reader(const char *folder);

/* The smaller of two limits, where 0 stands for no limit. */
static unsigned tighter(unsigned a, unsigned b)
{
    return !a || (b && b < a) ? b : a;
}

static unsigned at_least_one(uint64_t cpus)
{
    return (unsigned)clamp_u64(cpus, 1, UINT_MAX);
}

/* Rounds down, because using more than the quota gets the whole cgroup throttled. Returns 0 for
 * "max" and "-1", which mean no limit. */
static unsigned whole_cpus(const char *quota_text, const char *period_text)
{
    uint64_t quota;
    uint64_t period;
    if (!units_read_digits(&quota_text, &quota) || !units_read_digits(&period_text, &period))
        return 0;
    return period ? at_least_one(quota / period) : 0;
}

static unsigned quota_v2(const char *folder)
{
    char text[64];
    const char *space =
        sysfs_read(text, sizeof text, "%s/cpu.max", folder) ? strchr(text, ' ') : NULL;
    return space ? whole_cpus(text, space + 1) : 0;
}

static unsigned quota_v1(const char *folder)
{
    char quota[32];
    char period[32];
    sysfs_read(quota, sizeof quota, "%s/cpu.cfs_quota_us", folder);
    sysfs_read(period, sizeof period, "%s/cpu.cfs_period_us", folder);
    return whole_cpus(quota, period);
}

static unsigned cpuset_size(const char *folder)
{
    char list[CPUSET_SIZE];
    if (!sysfs_read(list, sizeof list, "%s/cpuset.cpus.effective", folder))
        sysfs_read(list, sizeof list, "%s/cpuset.effective_cpus", folder);
    return sysfs_parse_list(list, NULL);
}

/* Folders may be missing on the way up: a container can be told the host's path for its group
 * while that group is mounted at the top. */
static unsigned limit_up_the_tree(const char *root, const char *mount, const char *group,
                                  limit_reader *read_limit)
{
    char folder[SYSFS_PATH_SIZE];
    size_t top = (size_t)snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s", root, mount);
    if (top >= sizeof folder)
        return 0;
    if (!strstr(group, "/..")) /* a group outside our cgroup namespace cannot be read */
        snprintf(folder + top, sizeof folder - top, "%s", group);

    unsigned limit = read_limit(folder);
    for (char *slash; (slash = strrchr(folder + top, '/'));) {
        *slash = '\0';
        limit = tighter(limit, read_limit(folder));
    }
    return limit;
}

static bool has_controller(const char *list, const char *name)
{
    char words[128];
    snprintf(words, sizeof words, "%s", list);
    for (char *comma = words; (comma = strchr(comma, ','));)
        *comma = ' ';
    return text_is_one_of(name, words);
}

/* Each line of /proc/self/cgroup is "id:controllers:group"; version 2 lists no controllers. */
static unsigned cgroup_limit(const char *root, const char *controller, limit_reader *read_v1,
                             limit_reader *read_v2)
{
    char lines[FILE_SIZE];
    sysfs_read(lines, sizeof lines, "%s/proc/self/cgroup", root);
    unsigned limit = 0;
    for (char *rest = lines; rest;) {
        char *group = strsep(&rest, "\n");
        strsep(&group, ":");
        const char *controllers = strsep(&group, ":");
        if (!group)
            continue;
        if (!*controllers) {
            limit = tighter(limit, limit_up_the_tree(root, "", group, read_v2));
        } else if (has_controller(controllers, controller)) {
            /* Mounted under the controller's name, the whole list's, or both. */
            limit = tighter(limit, limit_up_the_tree(root, controller, group, read_v1));
            limit = tighter(limit, limit_up_the_tree(root, controllers, group, read_v1));
        }
    }
    return limit;
}

static unsigned online_cpus(const char *root)
{
    char list[FILE_SIZE];
    sysfs_read(list, sizeof list, "%s/sys/devices/system/cpu/online", root);
    return sysfs_parse_list(list, NULL);
}

/* The size of a task's affinity mask; 0 if unknown. The status file has no limit of CPU_SETSIZE.
 * It can list CPUs that are not plugged in, so the caller caps the result. */
static unsigned listed_affinity(const char *root, const char *task)
{
    static const char label[] = "Cpus_allowed_list:\t";
    char status[FILE_SIZE];
    sysfs_read(status, sizeof status, "%s/proc/%s/status", root, task);
    const char *line = strstr(status, label);
    return line ? sysfs_parse_list(line + strlen(label), NULL) : 0;
}

static unsigned own_affinity(const char *root)
{
    unsigned count = listed_affinity(root, "thread-self");
    int saved_errno = errno;
    cpu_set_t mask;
    if (!count && sched_getaffinity(0, sizeof mask, &mask) == 0)
        count = (unsigned)CPU_COUNT(&mask);
    errno = saved_errno;
    return at_least_one(count);
}

static unsigned parent_affinity(const char *root)
{
    char task[16];
    snprintf(task, sizeof task, "%u", topology_parent(root));
    return listed_affinity(root, task);
}

struct cpu_budget topology_cpu_budget(const char *root)
{
    struct local_ranks ranks = topology_local_ranks(root);
    unsigned online = online_cpus(root);
    struct cpu_budget budget = {
        .allowed = tighter(own_affinity(root), online),
        .quota = cgroup_limit(root, "cpu", quota_v1, quota_v2),
        .local_ranks = ranks.count,
    };

    /* A launcher may bind each rank to its own part of the job's CPUs. Dividing that mask by the
     * ranks would divide twice, so divide the job's CPUs instead. */
    unsigned job_cpus = budget.allowed;
    if (ranks.cpus == RANK_CPUS_PARENT)
        job_cpus = (unsigned)max_u64(job_cpus, parent_affinity(root));
    else if (ranks.cpus == RANK_CPUS_CPUSET && online)
        job_cpus = online;
    job_cpus = tighter(job_cpus, online);
    job_cpus = tighter(job_cpus, cgroup_limit(root, "cpuset", cpuset_size, cpuset_size));
    job_cpus = tighter(job_cpus, budget.quota);
    budget.share = tighter(budget.allowed, at_least_one(job_cpus / ranks.count));
    return budget;
}

bool topology_limits_address_space(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY;
}
