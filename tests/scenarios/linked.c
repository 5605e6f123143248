/* A program linked with -lcuda: it calls the driver's exported names and never looks one up. */
#include <stdio.h>

#include "../support/pattern.h"
#include "driver/driver.h"

#define BYTES (6 * MIB)

extern cuInit_fn cuInit;
extern cuDevicePrimaryCtxRetain_fn cuDevicePrimaryCtxRetain;
extern cuCtxSetCurrent_fn cuCtxSetCurrent;
extern cuMemAlloc_v2_fn cuMemAlloc_v2;
extern cuMemcpyHtoD_v2_fn cuMemcpyHtoD_v2;
extern cuMemcpyDtoHAsync_v2_ptsz_fn cuMemcpyDtoHAsync_v2_ptsz;
extern cuMemFree_v2_fn cuMemFree_v2;

static char source[BYTES];
static char destination[BYTES];

int main(void)
{
    CUcontext context = NULL;
    CUdeviceptr device = 0;
    pattern_fill(source, BYTES, 1);
    printf("init: %d\n", cuInit(0));
    printf("retain: %d\n", cuDevicePrimaryCtxRetain(&context, 0));
    printf("set current: %d\n", cuCtxSetCurrent(context));
    printf("allocate: %d\n", cuMemAlloc_v2(&device, BYTES));
    printf("upload: %d\n", cuMemcpyHtoD_v2(device, source, BYTES));
    printf("download: %d\n", cuMemcpyDtoHAsync_v2_ptsz(destination, device, BYTES, NULL));
    printf("free: %d\n", cuMemFree_v2(device));
    return !pattern_matches(destination, BYTES, 1);
}
