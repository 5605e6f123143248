/* Devices and contexts. */
#ifndef FEEDSHIM_TESTS_FAKECUDA_CONTEXT_H
#define FEEDSHIM_TESTS_FAKECUDA_CONTEXT_H

#include "handle.h"

struct CUctx_st {
    struct handle handle;
    CUdevice device;
    unsigned long long id; /* new with each activation; 0 while inactive */
    CUresult fault;
    struct operation *pageable_copy; /* the latest for which a thread waited */
    struct operation *awaited;       /* by all later work, after cuCtxWaitEvent */
    CUstream legacy_stream;
    struct operation *oldest, *newest;
    size_t unfinished;
    size_t stream_bytes; /* of the device's used_bytes */
};

struct device {
    CUcontext primary; /* keeps its handle over a reset */
    unsigned primary_retains;
    size_t used_bytes;
    CUmemoryPool default_pool;
    uint64_t link_free_at[2]; /* by whether the copy is a download */
};
extern struct device devices[MAX_DEVICES];

CUresult device_check(CUdevice device);
CUresult device_get(CUdevice *device, int ordinal);
CUresult device_count(int *count);
CUresult device_name(char *name, int length, CUdevice device);
CUresult device_bus_id(char *id, int length, CUdevice device);
CUresult device_uuid(unsigned char uuid[16], CUdevice device);
CUresult device_attribute(int *value, unsigned attribute, CUdevice device);
CUresult device_total_memory(size_t *bytes, CUdevice device);
CUresult device_can_access_peer(int *can, CUdevice device, CUdevice peer);
/* Takes from the device's free memory, if there is that much. */
bool device_charge(CUdevice device, size_t bytes);

CUcontext context_current(void);
/* What a call in this context returns before it does anything. */
CUresult context_status(CUcontext context);
size_t context_count_active(void);
size_t context_total_stream_bytes(void);

CUresult primary_retain(CUcontext *context, CUdevice device);
CUresult primary_release(CUdevice device);
CUresult primary_reset(CUdevice device);
CUresult primary_state(CUdevice device, unsigned *flags, int *active);
CUresult context_create(CUcontext *context, CUdevice device);
CUresult context_destroy(CUcontext context);
CUresult context_get_current(CUcontext *context);
CUresult context_set_current(CUcontext context);
CUresult context_push(CUcontext context);
CUresult context_pop(CUcontext *context);
/* In these NULL means the current context. */
CUresult context_device(CUdevice *device, CUcontext context);
CUresult context_id(CUcontext context, unsigned long long *id);
CUresult context_synchronize(CUcontext context);
CUresult context_enable_peer(CUcontext peer);

#endif
