/* Launchers nest (srun starts mpirun or torchrun), so the innermost one's variables are read first.
 */
#include "common/ranks.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "common/units.h"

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

int ranks_own(void)
{
    static const char *const names[] = {
        "RANK",
        "OMPI_COMM_WORLD_RANK",
        "MV2_COMM_WORLD_RANK",
        "PMI_RANK",
        "PMIX_RANK",
        "SLURM_PROCID",
        NULL,
    };
    return first_number(names, 0);
}

/* srun lists the nodes' task counts as in "4(x2),3". The variable without STEP is also set in a
 * batch script that runs one process, so it would mislead. */
static int slurm_tasks_here(void)
{
    const char *list = getenv("SLURM_STEP_TASKS_PER_NODE");
    int node = first_number((const char *const[]){"SLURM_NODEID", NULL}, 0);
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

struct local_ranks ranks_on_node(void)
{
    static const char *const torchrun[] = {"LOCAL_WORLD_SIZE", NULL};
    static const char *const mpi[] = {"OMPI_COMM_WORLD_LOCAL_SIZE", "MV2_COMM_WORLD_LOCAL_SIZE",
                                      "MPI_LOCALNRANKS", NULL};
    int count = first_number(torchrun, 1);
    if (count > 0)
        return (struct local_ranks){.count = (unsigned)count, .inherit_cpus = true};
    count = first_number(mpi, 1);
    if (count < 1)
        count = slurm_tasks_here();
    return (struct local_ranks){.count = count < 1 ? 1 : (unsigned)count};
}
