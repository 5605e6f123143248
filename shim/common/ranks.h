/* This process's place in a job started by torchrun, MPI or Slurm, from their variables. */
#ifndef FEEDSHIM_COMMON_RANKS_H
#define FEEDSHIM_COMMON_RANKS_H

#include <stdbool.h>

/* The rank among all the job's processes; -1 outside such a job. */
int ranks_own(void);

struct local_ranks {
    unsigned count;    /* on this node, at least 1 */
    bool inherit_cpus; /* the launcher leaves all of them its own CPU affinity */
};
struct local_ranks ranks_on_node(void);

#endif
