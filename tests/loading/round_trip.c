/* Uploads 4 MiB, downloads them, and prints whether they came back the same. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../support/cuda_api.h"

#define WORDS (1 << 20)

int main(void)
{
    static uint32_t sent[WORDS];
    static uint32_t received[WORDS];
    for (uint32_t i = 0; i < WORDS; i++)
        sent[i] = i * 2654435761U;

    cuda_start(0);
    CUdeviceptr device = cuda_device_alloc(sizeof sent);
    CUDA_CHECK(cu.MemcpyHtoD(device, sent, sizeof sent));
    CUDA_CHECK(cu.MemcpyDtoH(received, device, sizeof received));
    CUDA_CHECK(cu.MemFree(device));
    puts(memcmp(sent, received, sizeof sent) == 0 ? "same" : "different");
    return EXIT_SUCCESS;
}
