/* The memory that the driver knows. Device addresses lie in an arena that the host cannot touch;
 * their bytes lie at the same offset in a second one. */
#ifndef FEEDSHIM_TESTS_FAKECUDA_MEMORY_H
#define FEEDSHIM_TESTS_FAKECUDA_MEMORY_H

#include "call.h"

enum region_kind {
    REGION_DEVICE,
    REGION_GLOBAL,
    REGION_POOLED,
    REGION_MAPPED,
    REGION_RESERVED,
    REGION_MANAGED,
    REGION_PINNED,
    REGION_REGISTERED,
};

struct region {
    enum region_kind kind;
    CUdeviceptr start;
    size_t bytes;
    uint64_t id;
    CUcontext context; /* NULL for pooled and mapped memory, which outlives contexts */
    CUdevice device;
    bool inaccessible; /* pooled: until its stream gets there; mapped: until access is set */
    bool freeing;      /* a stream-ordered free is queued */
    bool on_host;      /* mapped: the host can touch it, and its bytes are at its address */
    char *gpu_view; /* pinned: a second mapping, since a GPU uses none of the CPU's page tables */
    bool sync_memops;
    CUmemoryPool pool;
    struct physical *physical;
};

/* Called once, without the lock. */
void regions_start(void);
void regions_drop(CUcontext context);
size_t regions_pinned_bytes(void);
bool region_is_device_address(CUdeviceptr address);
bool region_is_host(const struct region *region);

/* NULL if the range overlaps another region. Reservations are kept apart from all the others. */
struct region *region_add(enum region_kind kind, CUdeviceptr start, size_t bytes,
                          CUcontext context);
/* Finds room too, and charges the device for what it owns; NULL if there is none. */
struct region *region_allocate(enum region_kind kind, size_t bytes, CUcontext context);
void region_destroy(struct region *region);
struct region *region_find(CUdeviceptr address);
struct region *region_find_reservation(CUdeviceptr address);
/* The region at the address, if it or a run of accessible mappings holds the whole range. */
struct region *region_covering(CUdeviceptr address, size_t bytes);
/* Where the range's bytes are, or NULL if the GPU may not touch it now. */
void *region_memory(CUdeviceptr address, size_t bytes);

CUresult memory_info(size_t *available, size_t *total);
CUresult memory_allocate(CUdeviceptr *address, size_t bytes, enum region_kind kind);
CUresult memory_allocate_pitched(CUdeviceptr *address, size_t *pitch, size_t width, size_t height);
CUresult memory_free(CUdeviceptr address);
CUresult memory_allocate_host(void **address, size_t bytes);
CUresult memory_free_host(void *address);
CUresult memory_register(void *address, size_t bytes);
CUresult memory_unregister(void *address);

CUresult pointer_attribute(void *value, unsigned attribute, CUdeviceptr address);
CUresult pointer_attributes(unsigned count, const unsigned *attributes, void **values,
                            CUdeviceptr address);
CUresult pointer_set_attribute(const void *value, unsigned attribute, CUdeviceptr address);
CUresult pointer_range(CUdeviceptr *base, size_t *bytes, CUdeviceptr address);
CUresult pointer_on_device(CUdeviceptr *address, const void *host);
CUresult pointer_import(CUdeviceptr *address, const CUipcMemHandle *handle);
CUresult pointer_export(CUipcMemHandle *handle, CUdeviceptr address);

size_t pools_count_created(void);
/* What each synchronisation does. */
void pools_release_excess(void);
void pool_take_back(CUmemoryPool pool, size_t bytes);
CUresult pool_create(CUmemoryPool *pool, const CUmemPoolProps *properties);
/* The default pool of a device; a new one for any other memory. */
CUresult pool_at(CUmemoryPool *pool, const CUmemLocation *location, unsigned type);
CUresult pool_destroy(CUmemoryPool pool);
CUresult pool_default(CUmemoryPool *pool, CUdevice device);
CUresult pool_trim(CUmemoryPool pool, size_t keep);
CUresult pool_set_attribute(CUmemoryPool pool, unsigned attribute, const void *value);
CUresult pool_get_attribute(CUmemoryPool pool, unsigned attribute, void *value);
/* A NULL pool is the default one of the stream's device. */
CUresult pool_allocate(CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream);
CUresult pool_free(CUdeviceptr address, CUstream stream);

CUresult vmm_granularity(size_t *granularity);
CUresult vmm_reserve(CUdeviceptr *address, size_t bytes);
CUresult vmm_free_reservation(CUdeviceptr address, size_t bytes);
CUresult vmm_create(CUmemGenericAllocationHandle *handle, size_t bytes,
                    const CUmemAllocationProp *properties);
CUresult vmm_release(CUmemGenericAllocationHandle handle);
CUresult vmm_map(CUdeviceptr address, size_t bytes, CUmemGenericAllocationHandle handle);
CUresult vmm_unmap(CUdeviceptr address, size_t bytes);
CUresult vmm_set_access(CUdeviceptr address, size_t bytes, const struct access_description *access);
CUresult vmm_get_access(unsigned long long *flags, CUdeviceptr address);

#endif
