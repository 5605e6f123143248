#include "context.h"

#include "kernel.h"
#include "memory.h"
#include "stream.h"

#define STACK_DEPTH 32

static struct handles contexts = {.object_size = sizeof(struct CUctx_st),
                                  .stale_message = "a destroyed context is used"};
static _Thread_local CUcontext stack[STACK_DEPTH];
static _Thread_local size_t depth;

CUcontext context_current(void)
{
    return depth ? stack[depth - 1] : NULL;
}

static CUresult check_active(CUcontext context)
{
    if (!context)
        return ERROR_INVALID_CONTEXT;
    return context->id ? CUDA_SUCCESS : ERROR_CONTEXT_IS_DESTROYED;
}

CUresult context_status(CUcontext context)
{
    CUresult result = check_active(context);
    return result ? result : context->fault;
}

size_t context_count_active(void)
{
    size_t count = 0;
    FOR_EACH_HANDLE (CUcontext, context, &contexts)
        count += context->id != 0;
    return count;
}

size_t context_total_stream_bytes(void)
{
    size_t bytes = 0;
    FOR_EACH_HANDLE (CUcontext, context, &contexts)
        bytes += context->stream_bytes;
    return bytes;
}

static void activate(CUcontext context, CUdevice device)
{
    static unsigned long long last_id;
    context->device = device;
    context->id = ++last_id;
    context->fault = CUDA_SUCCESS;
    context->legacy_stream = stream_create_legacy(context);
}

static void deactivate(CUcontext context)
{
    while (context->oldest)
        schedule_drain(context, false);
    operation_assign(&context->pageable_copy, NULL);
    operation_assign(&context->awaited, NULL);
    streams_drop(context);
    events_drop(context);
    modules_drop(context);
    regions_drop(context);
    context->id = 0;
}

CUresult primary_retain(CUcontext *context, CUdevice device)
{
    if (device_check(device))
        return ERROR_INVALID_DEVICE;
    if (!devices[device].primary)
        devices[device].primary = handle_create(&contexts);
    *context = devices[device].primary;
    if (!(*context)->id)
        activate(*context, device);
    devices[device].primary_retains++;
    return CUDA_SUCCESS;
}

CUresult primary_reset(CUdevice device)
{
    if (device_check(device))
        return ERROR_INVALID_DEVICE;
    if (devices[device].primary)
        deactivate(devices[device].primary);
    return CUDA_SUCCESS;
}

CUresult primary_release(CUdevice device)
{
    if (device_check(device))
        return ERROR_INVALID_DEVICE;
    if (devices[device].primary_retains == 0)
        return ERROR_INVALID_CONTEXT;
    return --devices[device].primary_retains ? CUDA_SUCCESS : primary_reset(device);
}

CUresult primary_state(CUdevice device, unsigned *flags, int *active)
{
    if (device_check(device))
        return ERROR_INVALID_DEVICE;
    *flags = 0;
    *active = check_active(devices[device].primary) == CUDA_SUCCESS;
    return CUDA_SUCCESS;
}

CUresult context_create(CUcontext *context, CUdevice device)
{
    if (device_check(device))
        return ERROR_INVALID_DEVICE;
    *context = handle_create(&contexts);
    activate(*context, device);
    return context_push(*context);
}

CUresult context_destroy(CUcontext context)
{
    if (handle_check(&contexts, context))
        return ERROR_INVALID_VALUE;
    if (context == devices[context->device].primary)
        return ERROR_INVALID_CONTEXT;
    deactivate(context);
    handle_destroy(context);
    if (context == context_current())
        depth--;
    return CUDA_SUCCESS;
}

CUresult context_get_current(CUcontext *context)
{
    *context = context_current();
    return CUDA_SUCCESS;
}

CUresult context_set_current(CUcontext context)
{
    if (depth)
        depth--;
    return context ? context_push(context) : CUDA_SUCCESS;
}

CUresult context_push(CUcontext context)
{
    if (handle_check(&contexts, context))
        return ERROR_INVALID_VALUE;
    if (depth == STACK_DEPTH)
        misuse("contexts are pushed and never popped");
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult context_pop(CUcontext *context)
{
    if (context)
        *context = context_current();
    if (!depth)
        return ERROR_INVALID_CONTEXT;
    depth--;
    return CUDA_SUCCESS;
}

static CUresult resolve(CUcontext *context)
{
    if (handle_check(&contexts, *context))
        *context = context_current();
    return check_active(*context);
}

CUresult context_device(CUdevice *device, CUcontext context)
{
    CUresult result = resolve(&context);
    if (!result)
        *device = context->device;
    return result;
}

CUresult context_id(CUcontext context, unsigned long long *id)
{
    CUresult result = resolve(&context);
    if (!result)
        *id = context->id;
    return result;
}

CUresult context_synchronize(CUcontext context)
{
    CUresult result = resolve(&context);
    if (result)
        return result;
    if (capture_invalidate_in(context, false))
        return ERROR_STREAM_CAPTURE_UNSUPPORTED;
    schedule_drain(context, false);
    pools_release_excess();
    return context->fault;
}

CUresult context_enable_peer(CUcontext peer)
{
    if (handle_check(&contexts, peer))
        return ERROR_INVALID_CONTEXT;
    return peer->device == context_current()->device ? ERROR_PEER_ACCESS_UNSUPPORTED : CUDA_SUCCESS;
}
