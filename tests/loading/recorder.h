/* A libcuda.so.1 that has every hooked function and only notes how it was called. */
#ifndef FEEDSHIM_TESTS_LOADING_RECORDER_H
#define FEEDSHIM_TESTS_LOADING_RECORDER_H

#include "driver/functions.h"

/* Its cuGetProcAddress answers this version with the name's _v<abi> form (no suffix for 1). Only
 * the third is newer than feedshim. */
#define RECORDER_VERSION(abi) (DRIVER_KNOWN_VERSION + 1000 * ((abi)-2))
#define RECORDER_PER_THREAD 2

/* The exported variable `recording`. */
struct recording {
    const char *watched; /* calls of other symbols are not noted */
    CUresult result;     /* what the watched symbol returns */
    unsigned calls;
    size_t size;
    unsigned char arguments[256];
    unsigned own_lookups; /* of cu* names, that the driver made and that worked */
};

#endif
