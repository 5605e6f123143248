/* A plain loop on the driver API: upload a batch from malloc'd memory, then compute on it.
 *
 * It needs no CUDA toolkit, and runs on the fake driver as on a GPU: tests/support opens the
 * driver and supplies the kernels. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "../tests/support/kernels.h"

#define BATCHES 4
#define COMPUTE_NS (5 * MILLISECONDS)

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* 0 if the argument is not a number from 1 to `most`. */
static size_t parse(const char *argument, size_t most)
{
    char *end;
    size_t value = strtoul(argument, &end, 10);
    return *end || value > most ? 0 : value;
}

int main(int argc, char **argv)
{
    size_t steps = argc > 1 ? parse(argv[1], 1000000000) : 300;
    size_t bytes = (argc > 2 ? parse(argv[2], 4096) : 64) * MIB;
    if (argc > 3 || !steps || !bytes) {
        fprintf(stderr, "usage: %s [STEPS [BATCH_MIB]]\n", argv[0]);
        return 2;
    }

    struct kernels kernels;
    cuda_start(0);
    kernels_load(&kernels);
    CUdeviceptr batch = cuda_device_alloc(bytes), sum = cuda_device_alloc(sizeof(uint64_t));
    CUDA_CHECK(cu.MemsetD8(batch, 0, bytes)); /* or the first upload would pay for fresh memory */
    CUDA_CHECK(cu.MemsetD8(sum, 0, sizeof(uint64_t)));

    char *data = malloc(BATCHES * bytes);
    if (!data) {
        perror("malloc");
        return 1;
    }
    pattern_fill(data, BATCHES * bytes, 1);
    CUDA_CHECK(cu.StreamSynchronize(NULL));

    double start = now_ms();
    for (size_t step = 0; step < steps; step++) {
        CUDA_CHECK(cu.MemcpyHtoDAsync(batch, data + step % BATCHES * bytes, bytes, NULL));
        CUDA_CHECK(kernel_spin(&kernels, NULL, COMPUTE_NS));
        CUDA_CHECK(kernel_checksum(&kernels, NULL, sum, batch, bytes));
    }
    uint64_t checksum;
    CUDA_CHECK(cu.MemcpyDtoH(&checksum, sum, sizeof checksum));
    CUDA_CHECK(cu.MemcpyDtoH(data, batch, bytes));
    printf("%.2f ms a step\n", (now_ms() - start) / (double)steps);
    printf("checksum %016" PRIx64 "\n", checksum + pattern_checksum(data, bytes));

    CUDA_CHECK(cu.MemFree(sum));
    CUDA_CHECK(cu.MemFree(batch));
    free(data);
    return 0;
}
