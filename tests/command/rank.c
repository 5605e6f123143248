/* One rank of a training job: rank STEPS [SLOW_RANK [hang]].
 *
 * Each step uploads a batch and queues a kernel. The slow rank first waits for its loader. With
 * "hang" it never exits: it prints its process id after the last step and waits to be killed. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../support/kernels.h"

#define BATCH_BYTES (4 * MIB)
#define KERNEL_NS (100 * MILLISECONDS)
#define SLOW_LOADER_US 200000

static bool is_rank(const char *wanted)
{
    const char *rank = getenv("OMPI_COMM_WORLD_RANK");
    rank = rank ? rank : getenv("RANK");
    return rank && strcmp(rank, wanted) == 0;
}

int main(int argc, char **argv)
{
    long steps = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    bool slow = argc > 2 && is_rank(argv[2]);
    static char batch[BATCH_BYTES];
    struct kernels kernels;

    cuda_start(0);
    kernels_load(&kernels);
    CUdeviceptr input = cuda_device_alloc(BATCH_BYTES);
    for (long step = 0; step < steps; step++) {
        if (slow) {
            CUDA_CHECK(cu.StreamSynchronize(NULL));
            usleep(SLOW_LOADER_US);
        }
        CUDA_CHECK(cu.MemcpyHtoD(input, batch, BATCH_BYTES));
        CUDA_CHECK(kernel_spin(&kernels, NULL, KERNEL_NS));
    }
    CUDA_CHECK(cu.StreamSynchronize(NULL));

    printf("%d\n", (int)getpid());
    fflush(stdout);
    if (argc > 3)
        pause();
    return 0;
}
