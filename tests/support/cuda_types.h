/* The driver API's types and constants that test programs need beyond the library's own. */
#ifndef FEEDSHIM_SUPPORT_CUDA_TYPES_H
#define FEEDSHIM_SUPPORT_CUDA_TYPES_H

#include "driver/types.h"

typedef struct CUmod_st *CUmodule;

/* Macros, so that they may repeat a name that driver/types.h also has. */
#define CUDA_ERROR_INVALID_CONTEXT 201
#define CUDA_ERROR_ILLEGAL_ADDRESS 700
#define CU_GET_PROC_ADDRESS_DEFAULT 0
#define CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM 2
#define CU_STREAM_DEFAULT 0
#define CU_STREAM_CAPTURE_MODE_GLOBAL 0
#define CU_STREAM_CAPTURE_MODE_THREAD_LOCAL 1
#define CU_STREAM_WAIT_VALUE_EQ 1
#define CU_MEMHOSTALLOC_PORTABLE 1
#define CU_MEMHOSTALLOC_DEVICEMAP 2
#define CU_MEM_ATTACH_GLOBAL 1
#define CU_MEM_ACCESS_FLAGS_PROT_READ 1
#define CU_MEM_ACCESS_FLAGS_PROT_READWRITE 3
#define CU_MEM_ALLOC_GRANULARITY_MINIMUM 0

/* CUmemAllocationProp in full. */
struct vmm_properties {
    unsigned type;
    unsigned requested_handle_types;
    CUmemLocation location;
    void *win32_handle_metadata;
    unsigned char allocation_flags[8];
};

/* CUmemAccessDesc. */
struct vmm_access {
    CUmemLocation location;
    unsigned flags;
};

#endif
