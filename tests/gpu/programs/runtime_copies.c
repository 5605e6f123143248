/* Copies through whichever CUDA runtime it is linked with. The runtime's PyPI package lacks some
 * of its headers, so the few entries are declared here, and kernels go through the driver. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "../../support/kernels.h"

#define BYTES (24 * MIB + 3)

enum copy_kind {
    HOST_TO_DEVICE = 1,
    DEVICE_TO_HOST = 2,
    INFERRED = 4,
};

int cudaRuntimeGetVersion(int *version);
int cudaMalloc(void **address, size_t bytes);
int cudaFree(void *address);
int cudaStreamCreate(CUstream *stream);
int cudaStreamSynchronize(CUstream stream);
int cudaMemcpy(void *to, const void *from, size_t bytes, enum copy_kind kind);
int cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum copy_kind kind, CUstream stream);
int cudaDeviceReset(void);

static uint64_t round_trips(char *host, uint64_t seed)
{
    void *device;
    CUstream stream;
    struct kernels kernels;
    CUDA_CHECK(cudaMalloc(&device, BYTES));
    CUDA_CHECK(cudaStreamCreate(&stream));
    kernels_load(&kernels);
    CUdeviceptr address = cuda_address(device);

    pattern_fill(host, BYTES, seed);
    CUDA_CHECK(cudaMemcpy(device, host, BYTES, HOST_TO_DEVICE));
    CUDA_CHECK(kernel_transform(&kernels, stream, address, address, BYTES, 1));
    CUDA_CHECK(cudaMemcpy(host, device, BYTES, INFERRED));
    uint64_t checksum = pattern_checksum(host, BYTES);

    pattern_fill(host, BYTES, seed + 1);
    CUDA_CHECK(kernel_spin(&kernels, stream, 20 * MILLISECONDS));
    CUDA_CHECK(cudaMemcpyAsync(device, host, BYTES, INFERRED, stream));
    CUDA_CHECK(kernel_transform(&kernels, stream, address, address, BYTES, 2));
    CUDA_CHECK(cudaMemcpyAsync(host, device, BYTES, DEVICE_TO_HOST, stream));
    CUDA_CHECK(cudaStreamSynchronize(stream));
    CUDA_CHECK(cudaFree(device));
    return checksum + pattern_checksum(host, BYTES);
}

int main(void)
{
    static char host[BYTES];
    int version;
    cuda_load();
    CUDA_CHECK(cudaRuntimeGetVersion(&version));
    printf("runtime %d\n", version);

    uint64_t checksum = round_trips(host, 10);
    CUDA_CHECK(cudaDeviceReset());
    printf("checksum %016" PRIx64 "\n", checksum + round_trips(host, 20));
    return EXIT_SUCCESS;
}
