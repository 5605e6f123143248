/* A plain CUDA loop: upload a batch from malloc'd memory, compute on it, and at the end download
 * the result.
 *
 *     nvcc -O2 -o loop loop.cu && ./loop [STEPS]
 */
#include <cuda_runtime.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define BATCH_WORDS ((size_t)16 << 20)
#define BATCH_BYTES (BATCH_WORDS * sizeof(uint32_t))
#define BATCHES 4
#define MIXING_ROUNDS 1024
#define BLOCK 256

#define CHECK(call)                                                                                \
    do {                                                                                           \
        cudaError_t error = (call);                                                                \
        if (error != cudaSuccess) {                                                                \
            fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(error));                         \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

static __global__ void absorb(uint32_t *state, const uint32_t *batch)
{
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    uint32_t value = state[i] + batch[i];
    for (int round = 0; round < MIXING_ROUNDS; round++)
        value = (value ^ (value >> 15)) * 2654435761U;
    state[i] = value;
}

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

int main(int argc, char **argv)
{
    char *end = NULL;
    long steps = argc > 1 ? strtol(argv[1], &end, 10) : 200;
    if (argc > 2 || steps < 1 || (end && *end)) {
        fprintf(stderr, "usage: %s [STEPS]\n", argv[0]);
        return 2;
    }

    uint32_t *data = (uint32_t *)malloc(BATCHES * BATCH_BYTES);
    if (!data) {
        perror("malloc");
        return 1;
    }
    for (size_t i = 0; i < BATCHES * BATCH_WORDS; i++)
        data[i] = (uint32_t)i;

    uint32_t *state, *batch;
    CHECK(cudaMalloc((void **)&state, BATCH_BYTES));
    CHECK(cudaMalloc((void **)&batch, BATCH_BYTES));
    CHECK(cudaMemset(state, 0, BATCH_BYTES));

    double start = now_ms();
    for (long step = 0; step < steps; step++) {
        const uint32_t *next = data + step % BATCHES * BATCH_WORDS;
        CHECK(cudaMemcpyAsync(batch, next, BATCH_BYTES, cudaMemcpyHostToDevice));
        absorb<<<BATCH_WORDS / BLOCK, BLOCK>>>(state, batch);
        CHECK(cudaGetLastError());
    }
    CHECK(cudaMemcpy(data, state, BATCH_BYTES, cudaMemcpyDeviceToHost));
    printf("%.2f ms a step\n", (now_ms() - start) / (double)steps);

    uint64_t checksum = 0;
    for (size_t i = 0; i < BATCH_WORDS; i++)
        checksum = checksum * 31 + data[i];
    printf("checksum %016" PRIx64 "\n", checksum);

    CHECK(cudaFree(batch));
    CHECK(cudaFree(state));
    free(data);
    return 0;
}
