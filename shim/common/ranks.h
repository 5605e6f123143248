/* This process's place in a job, from its launchers' variables: torchrun, DeepSpeed, Lightning, MPI
 * and Slurm. No state and no lock; it reads the environment, so call it on a program's thread. */
#ifndef FEEDSHIM_COMMON_RANKS_H
#define FEEDSHIM_COMMON_RANKS_H

#include <stdbool.h>

/* The rank among all the job's processes; -1 outside such a job. */
int ranks_own(void);
/* The same for the `index`th of `count` processes (0: unknown) that torch.multiprocessing.spawn has
 * started. That sets no variables, so they all have their parent's. */
int ranks_of_spawned(unsigned index, unsigned count);

/* Which CPUs a node's ranks have between them. */
enum rank_cpus {
    RANK_CPUS_CPUSET, /* the cgroup's: MPI and Slurm may bind each rank to a part */
    RANK_CPUS_PARENT, /* the launcher's, which may bind them too (torchrun --numa-binding) */
    RANK_CPUS_OWN,    /* this process's: the first rank starts the others, as in Lightning */
};

struct local_ranks {
    unsigned count;      /* on this node, at least 1 */
    bool may_span_nodes; /* `count` is the whole job's, for want of the number of nodes */
    enum rank_cpus cpus;
};
struct local_ranks ranks_on_node(void);

#endif
