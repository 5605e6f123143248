/* 2D and 3D copies. Each hook packs its call, so that the engine can repeat it unchanged. */
#include "copy/engine.h"
#include "copy/pitched.h"
#include "hooks/hooks.h"
#include "hooks/scope.h"

/* One function is set, and the description that goes with it. */
struct pitched_call {
    cuMemcpy2D_v2_fn *real_2d;
    cuMemcpy2DAsync_v2_fn *real_2d_async;
    cuMemcpy3D_v2_fn *real_3d;
    cuMemcpy3DAsync_v2_fn *real_3d_async;
    const CUDA_MEMCPY2D *plane;
    const CUDA_MEMCPY3D *volume;
    CUstream stream;
};

static CUresult call_driver(const void *packed)
{
    const struct pitched_call *call = packed;
    if (call->real_2d)
        return call->real_2d(call->plane);
    if (call->real_2d_async)
        return call->real_2d_async(call->plane, call->stream);
    if (call->real_3d)
        return call->real_3d(call->volume);
    return call->real_3d_async(call->volume, call->stream); // NOLINT(*CallAndMessage): one is set
}

static CUresult run(const struct pitched_call *call, CUstream stream)
{
    if ((!call->plane && !call->volume) || !scope_enter())
        return call_driver(call);
    struct copy_call copy = {
        .stream = stream,
        .is_async = call->real_2d_async || call->real_3d_async,
        .call_driver = call_driver,
        .packed = call,
    };
    if (call->plane)
        pitched_describe_2d(call->plane, &copy);
    else
        pitched_describe_3d(call->volume, &copy);
    return scope_leave(engine_copy(&copy));
}

CUresult hook_cuMemcpy2D_v2(const CUDA_MEMCPY2D *copy)
{
    struct pitched_call call = {.real_2d = driver.cuMemcpy2D_v2, .plane = copy};
    return run(&call, CU_STREAM_LEGACY);
}

CUresult hook_cuMemcpy2D_v2_ptds(const CUDA_MEMCPY2D *copy)
{
    struct pitched_call call = {.real_2d = driver.cuMemcpy2D_v2_ptds, .plane = copy};
    return run(&call, CU_STREAM_PER_THREAD);
}

CUresult hook_cuMemcpy2DUnaligned_v2(const CUDA_MEMCPY2D *copy)
{
    struct pitched_call call = {.real_2d = driver.cuMemcpy2DUnaligned_v2, .plane = copy};
    return run(&call, CU_STREAM_LEGACY);
}

CUresult hook_cuMemcpy2DUnaligned_v2_ptds(const CUDA_MEMCPY2D *copy)
{
    struct pitched_call call = {.real_2d = driver.cuMemcpy2DUnaligned_v2_ptds, .plane = copy};
    return run(&call, CU_STREAM_PER_THREAD);
}

CUresult hook_cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *copy, CUstream stream)
{
    struct pitched_call call = {
        .real_2d_async = driver.cuMemcpy2DAsync_v2, .plane = copy, .stream = stream};
    return run(&call, or_legacy(stream));
}

CUresult hook_cuMemcpy2DAsync_v2_ptsz(const CUDA_MEMCPY2D *copy, CUstream stream)
{
    struct pitched_call call = {
        .real_2d_async = driver.cuMemcpy2DAsync_v2_ptsz, .plane = copy, .stream = stream};
    return run(&call, or_per_thread(stream));
}

CUresult hook_cuMemcpy3D_v2(const CUDA_MEMCPY3D *copy)
{
    struct pitched_call call = {.real_3d = driver.cuMemcpy3D_v2, .volume = copy};
    return run(&call, CU_STREAM_LEGACY);
}

CUresult hook_cuMemcpy3D_v2_ptds(const CUDA_MEMCPY3D *copy)
{
    struct pitched_call call = {.real_3d = driver.cuMemcpy3D_v2_ptds, .volume = copy};
    return run(&call, CU_STREAM_PER_THREAD);
}

CUresult hook_cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D *copy, CUstream stream)
{
    struct pitched_call call = {
        .real_3d_async = driver.cuMemcpy3DAsync_v2, .volume = copy, .stream = stream};
    return run(&call, or_legacy(stream));
}

CUresult hook_cuMemcpy3DAsync_v2_ptsz(const CUDA_MEMCPY3D *copy, CUstream stream)
{
    struct pitched_call call = {
        .real_3d_async = driver.cuMemcpy3DAsync_v2_ptsz, .volume = copy, .stream = stream};
    return run(&call, or_per_thread(stream));
}
