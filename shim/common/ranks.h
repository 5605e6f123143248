/* This process's place in a job started by torchrun, MPI or Slurm, from their variables.
 * No state: any thread, no lock. */
#ifndef FEEDSHIM_COMMON_RANKS_H
#define FEEDSHIM_COMMON_RANKS_H

#include <stdbool.h>

/* The rank among all the job's processes; -1 outside such a job. */
int ranks_own(void);

struct local_ranks {
    unsigned count;    /* on this node, at least 1 */
    bool inherit_cpus; /* all ranks share the launcher's CPU affinity mask */
};
struct local_ranks ranks_on_node(void);

#endif
