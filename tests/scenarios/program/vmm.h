/* Device 0's memory through the virtual memory API. */
#ifndef FEEDSHIM_SCENARIOS_VMM_H
#define FEEDSHIM_SCENARIOS_VMM_H

#include "scenario.h"

#define VMM_GRANULE (2 * MIB)

static inline CUresult vmm_create(CUmemGenericAllocationHandle *handle, size_t bytes)
{
    struct vmm_properties properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                        .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    return cu.MemCreate(handle, bytes, &properties, 0);
}

#endif
