/* Linear copies. Each hook packs its call, so that the engine can repeat it unchanged. */
#include "copy/ahead.h"
#include "copy/engine.h"
#include "hooks/hooks.h"
#include "hooks/scope.h"

enum form {
    FORM_UPLOAD,
    FORM_UPLOAD_ASYNC,
    FORM_DOWNLOAD,
    FORM_DOWNLOAD_ASYNC,
    FORM_INFERRED,
    FORM_INFERRED_ASYNC,
};

static const struct {
    enum side to, from;
    bool is_async;
} forms[] = {
    [FORM_UPLOAD] = {SIDE_DEVICE, SIDE_HOST, false},
    [FORM_UPLOAD_ASYNC] = {SIDE_DEVICE, SIDE_HOST, true},
    [FORM_DOWNLOAD] = {SIDE_HOST, SIDE_DEVICE, false},
    [FORM_DOWNLOAD_ASYNC] = {SIDE_HOST, SIDE_DEVICE, true},
    [FORM_INFERRED] = {SIDE_INFERRED, SIDE_INFERRED, false},
    [FORM_INFERRED_ASYNC] = {SIDE_INFERRED, SIDE_INFERRED, true},
};

/* The driver's function, by form. */
union real {
    cuMemcpyHtoD_v2_fn *upload;
    cuMemcpyHtoDAsync_v2_fn *upload_async;
    cuMemcpyDtoH_v2_fn *download;
    cuMemcpyDtoHAsync_v2_fn *download_async;
    cuMemcpy_fn *inferred;
    cuMemcpyAsync_fn *inferred_async;
};

struct linear_call {
    enum form form;
    union real real;
    CUdeviceptr to;
    CUdeviceptr from;
    size_t bytes;
    CUstream stream;
};

static inline CUresult call_driver(const void *packed)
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

static CUresult run_engine(struct linear_call call, CUstream stream)
{
    struct copy_call copy = {
        .to = {forms[call.form].to, layout_linear(call.to, call.bytes)},
        .from = {forms[call.form].from, layout_linear(call.from, call.bytes)},
        .bytes = call.bytes,
        .stream = stream,
        .is_async = forms[call.form].is_async,
        .call_driver = call_driver,
        .packed = &call,
    };
    return engine_copy(&copy);
}

/* `given` is the program's stream argument, and `stream` the one that it stands for. Inlined, so
 * that the compiler resolves the form: a tiny copy has no time to spare. */
__attribute__((always_inline)) static inline CUresult run(enum form form, union real real,
                                                          CUdeviceptr to, CUdeviceptr from,
                                                          size_t bytes, CUstream given,
                                                          CUstream stream)
{
    struct linear_call call = {form, real, to, from, bytes, given};
    if (!scope_enter())
        return call_driver(&call);
    enum direction direction =
        forms[form].to == SIDE_DEVICE ? DIRECTION_UPLOAD : DIRECTION_DOWNLOAD;
    struct ahead_wait wait = {0};
    if (forms[form].to == SIDE_HOST) {
        offers_note_work();
        wait = ahead_wait_begin();
    } else if (forms[form].to == SIDE_DEVICE) {
        offers_note_upload(to);
    }
    CUresult result;
    if (forms[form].to == SIDE_INFERRED ||
        !engine_try_tiny_copy(direction, bytes, forms[form].is_async, call_driver, &call, &result))
        result = run_engine(call, stream);
    if (wait.start_ns)
        ahead_wait_end(wait);
    return scope_leave(result);
}

CUresult hook_cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t bytes)
{
    union real real = {.upload = driver.cuMemcpyHtoD_v2};
    return run(FORM_UPLOAD, real, to, (uintptr_t)from, bytes, NULL, CU_STREAM_LEGACY);
}

CUresult hook_cuMemcpyHtoD_v2_ptds(CUdeviceptr to, const void *from, size_t bytes)
{
    union real real = {.upload = driver.cuMemcpyHtoD_v2_ptds};
    return run(FORM_UPLOAD, real, to, (uintptr_t)from, bytes, NULL, CU_STREAM_PER_THREAD);
}

CUresult hook_cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t bytes, CUstream stream)
{
    union real real = {.upload_async = driver.cuMemcpyHtoDAsync_v2};
    return run(FORM_UPLOAD_ASYNC, real, to, (uintptr_t)from, bytes, stream, or_legacy(stream));
}

CUresult hook_cuMemcpyHtoDAsync_v2_ptsz(CUdeviceptr to, const void *from, size_t bytes,
                                        CUstream stream)
{
    union real real = {.upload_async = driver.cuMemcpyHtoDAsync_v2_ptsz};
    return run(FORM_UPLOAD_ASYNC, real, to, (uintptr_t)from, bytes, stream, or_per_thread(stream));
}

CUresult hook_cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t bytes)
{
    union real real = {.download = driver.cuMemcpyDtoH_v2};
    return run(FORM_DOWNLOAD, real, (uintptr_t)to, from, bytes, NULL, CU_STREAM_LEGACY);
}

CUresult hook_cuMemcpyDtoH_v2_ptds(void *to, CUdeviceptr from, size_t bytes)
{
    union real real = {.download = driver.cuMemcpyDtoH_v2_ptds};
    return run(FORM_DOWNLOAD, real, (uintptr_t)to, from, bytes, NULL, CU_STREAM_PER_THREAD);
}

CUresult hook_cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    union real real = {.download_async = driver.cuMemcpyDtoHAsync_v2};
    return run(FORM_DOWNLOAD_ASYNC, real, (uintptr_t)to, from, bytes, stream, or_legacy(stream));
}

CUresult hook_cuMemcpyDtoHAsync_v2_ptsz(void *to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    union real real = {.download_async = driver.cuMemcpyDtoHAsync_v2_ptsz};
    return run(FORM_DOWNLOAD_ASYNC, real, (uintptr_t)to, from, bytes, stream,
               or_per_thread(stream));
}

CUresult hook_cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    union real real = {.inferred = driver.cuMemcpy};
    return run(FORM_INFERRED, real, to, from, bytes, NULL, CU_STREAM_LEGACY);
}

CUresult hook_cuMemcpy_ptds(CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    union real real = {.inferred = driver.cuMemcpy_ptds};
    return run(FORM_INFERRED, real, to, from, bytes, NULL, CU_STREAM_PER_THREAD);
}

CUresult hook_cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    union real real = {.inferred_async = driver.cuMemcpyAsync};
    return run(FORM_INFERRED_ASYNC, real, to, from, bytes, stream, or_legacy(stream));
}

CUresult hook_cuMemcpyAsync_ptsz(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    union real real = {.inferred_async = driver.cuMemcpyAsync_ptsz};
    return run(FORM_INFERRED_ASYNC, real, to, from, bytes, stream, or_per_thread(stream));
}
