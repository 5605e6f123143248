/* Launchers nest (srun starts mpirun or torchrun), so the innermost one's variables are read first.
 */
#include "common/ranks.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "common/units.h"

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The first of the variables that holds a number of at least `least`; -1 if none does. */
static int first_number(const char *const *names, int least)
{
    for (; *names; names++) {
        const char *text = getenv(*names);
        uint64_t number;
        if (text && units_parse_count(text, &number) == UNITS_OK && number <= INT_MAX &&
            (int)number >= least)
            return (int)number;
    }
    return -1;
}

/* srun lists the nodes' task counts as in "4(x2),3". The variable without STEP is also set in a
 * batch script that runs one process, so it would mislead. */
static int slurm_tasks_here(void)
{
    const char *list = getenv("SLURM_STEP_TASKS_PER_NODE");
    int node = first_number(NAMES("SLURM_NODEID"), 0);
    uint64_t nodes_before = node < 0 ? 0 : (uint64_t)node;
    uint64_t tasks;
    while (list && units_read_digits(&list, &tasks) && tasks <= INT_MAX) {
        uint64_t repeats = 1;
        if (strncmp(list, "(x", 2) == 0) {
            list += 2;
            if (!units_read_digits(&list, &repeats) || *list++ != ')')
                break;
        }
        if (nodes_before < repeats)
            return (int)tasks;
        nodes_before -= repeats;
        list += *list == ',';
    }
    return -1;
}

/* The tasks that MPI or Slurm started on this node; -1 if neither says. */
static int tasks_here(void)
{
    int count = first_number(
        NAMES("OMPI_COMM_WORLD_LOCAL_SIZE", "MV2_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"), 1);
    return count > 0 ? count : slurm_tasks_here();
}

struct local_ranks ranks_on_node(void)
{
    int count = first_number(NAMES("LOCAL_WORLD_SIZE", "LOCAL_SIZE"), 1);
    if (count > 0)
        return (struct local_ranks){.count = (unsigned)count, .cpus = RANK_CPUS_PARENT};
    count = tasks_here();
    if (count > 1)
        return (struct local_ranks){.count = (unsigned)count, .cpus = RANK_CPUS_CPUSET};

    /* At most one task on this node, which may have started ranks of its own. */
    int world = first_number(NAMES("WORLD_SIZE"), 1);
    int nodes = first_number(
        NAMES("NNODES", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_NODES"), 1);
    count = first_number(NAMES("LOCAL_RANK"), 0) < 0 ? 1 : world / (nodes < 0 ? 1 : nodes);
    return (struct local_ranks){.count = count < 1 ? 1 : (unsigned)count,
                                .may_span_nodes = count > 1 && nodes < 0,
                                .cpus = RANK_CPUS_OWN};
}

static int task_rank(void)
{
    return first_number(NAMES("OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PMI_RANK",
                              "PMIX_RANK", "SLURM_PROCID"),
                        0);
}

/* Every task, or node, is taken to have started `count` ranks. -1 if that is needed, and unknown.
 */
static int rank_within_task(unsigned local, unsigned count)
{
    int node = tasks_here() > 1 ? -1 : first_number(NAMES("NODE_RANK", "GROUP_RANK"), 0);
    node = node < 0 ? task_rank() : node;
    if (node <= 0)
        return (int)local;
    uint64_t global = (uint64_t)node * count + local;
    return local < count && global <= INT_MAX ? (int)global : -1;
}

int ranks_own(void)
{
    int rank = first_number(NAMES("RANK"), 0);
    if (rank >= 0)
        return rank;
    int task = task_rank();
    int local = first_number(NAMES("LOCAL_RANK"), 0);
    struct local_ranks here = ranks_on_node();
    /* A script may copy its task's own number to LOCAL_RANK. */
    if (local < 0 || (task >= 0 && (tasks_here() > 1 || (here.count == 1 && local == 0))))
        return task;
    rank = rank_within_task((unsigned)local, here.may_span_nodes ? 0 : here.count);
    return rank < 0 ? task : rank;
}

int ranks_of_spawned(unsigned index, unsigned count)
{
    int rank = first_number(NAMES("RANK"), 0);
    return rank >= 0 ? rank : rank_within_task(index, count);
}
