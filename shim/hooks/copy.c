/* Linear copies. Each hook packs its call, so that the engine can repeat it unchanged. */
#include "common/hot.h"
#include "copy/engine.h"
#include "hooks/hooks.h"
#include "hooks/scope.h"

/* Each async form follows its synchronous one. */
enum form {
    FORM_UPLOAD,
    FORM_UPLOAD_ASYNC,
    FORM_DOWNLOAD,
    FORM_DOWNLOAD_ASYNC,
    FORM_INFERRED,
    FORM_INFERRED_ASYNC,
};

struct linear_call {
    enum form form;
    union {
        cuMemcpyHtoD_v2_fn *upload;
        cuMemcpyHtoDAsync_v2_fn *upload_async;
        cuMemcpyDtoH_v2_fn *download;
        cuMemcpyDtoHAsync_v2_fn *download_async;
        cuMemcpy_fn *inferred;
        cuMemcpyAsync_fn *inferred_async;
    } real;
    CUdeviceptr to;
    CUdeviceptr from;
    size_t bytes;
    CUstream stream;
};

HOT static CUresult call_driver(const void *packed)
{
    const struct linear_call *call = packed;
    switch (call->form) {
    case FORM_UPLOAD:
        return call->real.upload(call->to, as_pointer(call->from), call->bytes);
    case FORM_UPLOAD_ASYNC:
        return call->real.upload_async(call->to, as_pointer(call->from), call->bytes, call->stream);
    case FORM_DOWNLOAD:
        return call->real.download(as_pointer(call->to), call->from, call->bytes);
    case FORM_DOWNLOAD_ASYNC:
        return call->real.download_async(as_pointer(call->to), call->from, call->bytes,
                                         call->stream);
    case FORM_INFERRED:
        return call->real.inferred(call->to, call->from, call->bytes);
    default:
        return call->real.inferred_async(call->to, call->from, call->bytes, call->stream);
    }
}

HOT static CUresult run(struct linear_call *call, enum form form, CUstream stream)
{
    call->form = form;
    if (!scope_enter())
        return call_driver(call);
    bool is_inferred = form >= FORM_INFERRED;
    enum side to = form >= FORM_DOWNLOAD ? SIDE_HOST : SIDE_DEVICE;
    enum side from = form >= FORM_DOWNLOAD ? SIDE_DEVICE : SIDE_HOST;
    struct copy_call copy = {
        .to = {is_inferred ? SIDE_INFERRED : to, layout_linear(call->to, call->bytes)},
        .from = {is_inferred ? SIDE_INFERRED : from, layout_linear(call->from, call->bytes)},
        .bytes = call->bytes,
        .stream = stream,
        .is_async = form % 2,
        .call_driver = call_driver,
        .packed = call,
    };
    return scope_leave(engine_copy(&copy));
}

HOT CUresult hook_cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t bytes)
{
    struct linear_call call = {
        .real.upload = driver.cuMemcpyHtoD_v2, .to = to, .from = (uintptr_t)from, .bytes = bytes};
    return run(&call, FORM_UPLOAD, CU_STREAM_LEGACY);
}

HOT CUresult hook_cuMemcpyHtoD_v2_ptds(CUdeviceptr to, const void *from, size_t bytes)
{
    struct linear_call call = {.real.upload = driver.cuMemcpyHtoD_v2_ptds,
                               .to = to,
                               .from = (uintptr_t)from,
                               .bytes = bytes};
    return run(&call, FORM_UPLOAD, CU_STREAM_PER_THREAD);
}

HOT CUresult hook_cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t bytes,
                                       CUstream stream)
{
    struct linear_call call = {.real.upload_async = driver.cuMemcpyHtoDAsync_v2,
                               .to = to,
                               .from = (uintptr_t)from,
                               .bytes = bytes,
                               .stream = stream};
    return run(&call, FORM_UPLOAD_ASYNC, or_legacy(stream));
}

HOT CUresult hook_cuMemcpyHtoDAsync_v2_ptsz(CUdeviceptr to, const void *from, size_t bytes,
                                            CUstream stream)
{
    struct linear_call call = {.real.upload_async = driver.cuMemcpyHtoDAsync_v2_ptsz,
                               .to = to,
                               .from = (uintptr_t)from,
                               .bytes = bytes,
                               .stream = stream};
    return run(&call, FORM_UPLOAD_ASYNC, or_per_thread(stream));
}

HOT CUresult hook_cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t bytes)
{
    struct linear_call call = {
        .real.download = driver.cuMemcpyDtoH_v2, .to = (uintptr_t)to, .from = from, .bytes = bytes};
    return run(&call, FORM_DOWNLOAD, CU_STREAM_LEGACY);
}

HOT CUresult hook_cuMemcpyDtoH_v2_ptds(void *to, CUdeviceptr from, size_t bytes)
{
    struct linear_call call = {.real.download = driver.cuMemcpyDtoH_v2_ptds,
                               .to = (uintptr_t)to,
                               .from = from,
                               .bytes = bytes};
    return run(&call, FORM_DOWNLOAD, CU_STREAM_PER_THREAD);
}

HOT CUresult hook_cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    struct linear_call call = {.real.download_async = driver.cuMemcpyDtoHAsync_v2,
                               .to = (uintptr_t)to,
                               .from = from,
                               .bytes = bytes,
                               .stream = stream};
    return run(&call, FORM_DOWNLOAD_ASYNC, or_legacy(stream));
}

HOT CUresult hook_cuMemcpyDtoHAsync_v2_ptsz(void *to, CUdeviceptr from, size_t bytes,
                                            CUstream stream)
{
    struct linear_call call = {.real.download_async = driver.cuMemcpyDtoHAsync_v2_ptsz,
                               .to = (uintptr_t)to,
                               .from = from,
                               .bytes = bytes,
                               .stream = stream};
    return run(&call, FORM_DOWNLOAD_ASYNC, or_per_thread(stream));
}

HOT CUresult hook_cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    struct linear_call call = {
        .real.inferred = driver.cuMemcpy, .to = to, .from = from, .bytes = bytes};
    return run(&call, FORM_INFERRED, CU_STREAM_LEGACY);
}

HOT CUresult hook_cuMemcpy_ptds(CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    struct linear_call call = {
        .real.inferred = driver.cuMemcpy_ptds, .to = to, .from = from, .bytes = bytes};
    return run(&call, FORM_INFERRED, CU_STREAM_PER_THREAD);
}

HOT CUresult hook_cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    struct linear_call call = {.real.inferred_async = driver.cuMemcpyAsync,
                               .to = to,
                               .from = from,
                               .bytes = bytes,
                               .stream = stream};
    return run(&call, FORM_INFERRED_ASYNC, or_legacy(stream));
}

HOT CUresult hook_cuMemcpyAsync_ptsz(CUdeviceptr to, CUdeviceptr from, size_t bytes,
                                     CUstream stream)
{
    struct linear_call call = {.real.inferred_async = driver.cuMemcpyAsync_ptsz,
                               .to = to,
                               .from = from,
                               .bytes = bytes,
                               .stream = stream};
    return run(&call, FORM_INFERRED_ASYNC, or_per_thread(stream));
}
