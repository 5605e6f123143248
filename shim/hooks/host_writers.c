/* Queued work that can write pageable memory, or wait for someone who does. */
#include "copy/hazards/host_writers.h"
#include "hooks/hooks.h"
#include "hooks/scope.h"
#include "stats/stats.h"

/* Events are not told apart: once one is shared with another process, every wait counts. */
static atomic_bool shares_events;

static bool queue_begin(void)
{
    if (!scope_enter())
        return false;
    host_writers_begin();
    return true;
}

static CUresult queue_end(bool tracked, CUstream stream, CUresult result)
{
    if (!tracked)
        return result;
    host_writers_end(stream, result == CUDA_SUCCESS);
    return scope_leave(result);
}

static CUresult graph_end(bool tracked, CUstream stream, CUresult result)
{
    if (tracked && result == CUDA_SUCCESS)
        stats_launch(stream);
    return queue_end(tracked, stream, result);
}

static CUresult wait_event(cuStreamWaitEvent_fn *real, CUstream stream, CUevent event,
                           unsigned flags, CUstream explicit_stream)
{
    if (!scope_enter())
        return real(stream, event, flags);
    bool may_be_foreign = shares_events;
    struct stats_wait wait = {0};
    stats_wait_begin(&wait, explicit_stream);
    if (may_be_foreign)
        host_writers_begin();
    CUresult result = real(stream, event, flags);
    if (may_be_foreign)
        host_writers_end(explicit_stream, result == CUDA_SUCCESS);
    stats_wait_end(&wait);
    return scope_leave(result);
}

CUresult hook_cuGraphLaunch(CUgraphExec graph, CUstream stream)
{
    bool tracked = queue_begin();
    return graph_end(tracked, or_legacy(stream), driver.cuGraphLaunch(graph, stream));
}

CUresult hook_cuGraphLaunch_ptsz(CUgraphExec graph, CUstream stream)
{
    bool tracked = queue_begin();
    return graph_end(tracked, or_per_thread(stream), driver.cuGraphLaunch_ptsz(graph, stream));
}

CUresult hook_cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data)
{
    bool tracked = queue_begin();
    return queue_end(tracked, or_legacy(stream), driver.cuLaunchHostFunc(stream, function, data));
}

CUresult hook_cuLaunchHostFunc_ptsz(CUstream stream, CUhostFn function, void *data)
{
    bool tracked = queue_begin();
    return queue_end(tracked, or_per_thread(stream),
                     driver.cuLaunchHostFunc_ptsz(stream, function, data));
}

CUresult hook_cuStreamAddCallback(CUstream stream, CUstreamCallback callback, void *data,
                                  unsigned flags)
{
    bool tracked = queue_begin();
    return queue_end(tracked, or_legacy(stream),
                     driver.cuStreamAddCallback(stream, callback, data, flags));
}

CUresult hook_cuStreamAddCallback_ptsz(CUstream stream, CUstreamCallback callback, void *data,
                                       unsigned flags)
{
    bool tracked = queue_begin();
    return queue_end(tracked, or_per_thread(stream),
                     driver.cuStreamAddCallback_ptsz(stream, callback, data, flags));
}

CUresult hook_cuStreamWaitValue32(CUstream stream, CUdeviceptr address, uint32_t value,
                                  unsigned flags)
{
    bool tracked = queue_begin();
    return queue_end(tracked, or_legacy(stream),
                     driver.cuStreamWaitValue32(stream, address, value, flags));
}

CUresult hook_cuStreamWaitValue32_ptsz(CUstream stream, CUdeviceptr address, uint32_t value,
                                       unsigned flags)
{
    bool tracked = queue_begin();
    return queue_end(tracked, or_per_thread(stream),
                     driver.cuStreamWaitValue32_ptsz(stream, address, value, flags));
}

CUresult hook_cuStreamWaitValue32_v2(CUstream stream, CUdeviceptr address, uint32_t value,
                                     unsigned flags)
{
    bool tracked = queue_begin();
    return queue_end(tracked, or_legacy(stream),
                     driver.cuStreamWaitValue32_v2(stream, address, value, flags));
}

CUresult hook_cuStreamWaitValue32_v2_ptsz(CUstream stream, CUdeviceptr address, uint32_t value,
                                          unsigned flags)
{
    bool tracked = queue_begin();
    return queue_end(tracked, or_per_thread(stream),
                     driver.cuStreamWaitValue32_v2_ptsz(stream, address, value, flags));
}

CUresult hook_cuStreamWaitValue64(CUstream stream, CUdeviceptr address, uint64_t value,
                                  unsigned flags)
{
    bool tracked = queue_begin();
    return queue_end(tracked, or_legacy(stream),
                     driver.cuStreamWaitValue64(stream, address, value, flags));
}

CUresult hook_cuStreamWaitValue64_ptsz(CUstream stream, CUdeviceptr address, uint64_t value,
                                       unsigned flags)
{
    bool tracked = queue_begin();
    return queue_end(tracked, or_per_thread(stream),
                     driver.cuStreamWaitValue64_ptsz(stream, address, value, flags));
}

CUresult hook_cuStreamWaitValue64_v2(CUstream stream, CUdeviceptr address, uint64_t value,
                                     unsigned flags)
{
    bool tracked = queue_begin();
    return queue_end(tracked, or_legacy(stream),
                     driver.cuStreamWaitValue64_v2(stream, address, value, flags));
}

CUresult hook_cuStreamWaitValue64_v2_ptsz(CUstream stream, CUdeviceptr address, uint64_t value,
                                          unsigned flags)
{
    bool tracked = queue_begin();
    return queue_end(tracked, or_per_thread(stream),
                     driver.cuStreamWaitValue64_v2_ptsz(stream, address, value, flags));
}

CUresult hook_cuStreamBatchMemOp(CUstream stream, unsigned count, void *operations, unsigned flags)
{
    bool tracked = queue_begin();
    return queue_end(tracked, or_legacy(stream),
                     driver.cuStreamBatchMemOp(stream, count, operations, flags));
}

CUresult hook_cuStreamBatchMemOp_ptsz(CUstream stream, unsigned count, void *operations,
                                      unsigned flags)
{
    bool tracked = queue_begin();
    return queue_end(tracked, or_per_thread(stream),
                     driver.cuStreamBatchMemOp_ptsz(stream, count, operations, flags));
}

CUresult hook_cuStreamBatchMemOp_v2(CUstream stream, unsigned count, void *operations,
                                    unsigned flags)
{
    bool tracked = queue_begin();
    return queue_end(tracked, or_legacy(stream),
                     driver.cuStreamBatchMemOp_v2(stream, count, operations, flags));
}

CUresult hook_cuStreamBatchMemOp_v2_ptsz(CUstream stream, unsigned count, void *operations,
                                         unsigned flags)
{
    bool tracked = queue_begin();
    return queue_end(tracked, or_per_thread(stream),
                     driver.cuStreamBatchMemOp_v2_ptsz(stream, count, operations, flags));
}

CUresult hook_cuWaitExternalSemaphoresAsync(const void *semaphores, const void *parameters,
                                            unsigned count, CUstream stream)
{
    bool tracked = queue_begin();
    return queue_end(tracked, or_legacy(stream),
                     driver.cuWaitExternalSemaphoresAsync(semaphores, parameters, count, stream));
}

CUresult hook_cuWaitExternalSemaphoresAsync_ptsz(const void *semaphores, const void *parameters,
                                                 unsigned count, CUstream stream)
{
    bool tracked = queue_begin();
    return queue_end(
        tracked, or_per_thread(stream),
        driver.cuWaitExternalSemaphoresAsync_ptsz(semaphores, parameters, count, stream));
}

CUresult hook_cuMemcpyBatchAsync(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,
                                 void *attributes, size_t *indices, size_t attribute_count,
                                 size_t *failed, CUstream stream)
{
    bool tracked = queue_begin();
    return queue_end(tracked, or_legacy(stream),
                     driver.cuMemcpyBatchAsync(to, from, sizes, count, attributes, indices,
                                               attribute_count, failed, stream));
}

CUresult hook_cuMemcpyBatchAsync_ptsz(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes,
                                      size_t count, void *attributes, size_t *indices,
                                      size_t attribute_count, size_t *failed, CUstream stream)
{
    bool tracked = queue_begin();
    return queue_end(tracked, or_per_thread(stream),
                     driver.cuMemcpyBatchAsync_ptsz(to, from, sizes, count, attributes, indices,
                                                    attribute_count, failed, stream));
}

CUresult hook_cuMemcpyBatchAsync_v2(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,
                                    void *attributes, size_t *indices, size_t attribute_count,
                                    CUstream stream)
{
    bool tracked = queue_begin();
    return queue_end(tracked, or_legacy(stream),
                     driver.cuMemcpyBatchAsync_v2(to, from, sizes, count, attributes, indices,
                                                  attribute_count, stream));
}

CUresult hook_cuMemcpyBatchAsync_v2_ptsz(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes,
                                         size_t count, void *attributes, size_t *indices,
                                         size_t attribute_count, CUstream stream)
{
    bool tracked = queue_begin();
    return queue_end(tracked, or_per_thread(stream),
                     driver.cuMemcpyBatchAsync_v2_ptsz(to, from, sizes, count, attributes, indices,
                                                       attribute_count, stream));
}

CUresult hook_cuMemcpy3DBatchAsync(size_t count, void *copies, size_t *failed,
                                   unsigned long long flags, CUstream stream)
{
    bool tracked = queue_begin();
    return queue_end(tracked, or_legacy(stream),
                     driver.cuMemcpy3DBatchAsync(count, copies, failed, flags, stream));
}

CUresult hook_cuMemcpy3DBatchAsync_ptsz(size_t count, void *copies, size_t *failed,
                                        unsigned long long flags, CUstream stream)
{
    bool tracked = queue_begin();
    return queue_end(tracked, or_per_thread(stream),
                     driver.cuMemcpy3DBatchAsync_ptsz(count, copies, failed, flags, stream));
}

CUresult hook_cuMemcpy3DBatchAsync_v2(size_t count, void *copies, unsigned long long flags,
                                      CUstream stream)
{
    bool tracked = queue_begin();
    return queue_end(tracked, or_legacy(stream),
                     driver.cuMemcpy3DBatchAsync_v2(count, copies, flags, stream));
}

CUresult hook_cuMemcpy3DBatchAsync_v2_ptsz(size_t count, void *copies, unsigned long long flags,
                                           CUstream stream)
{
    bool tracked = queue_begin();
    return queue_end(tracked, or_per_thread(stream),
                     driver.cuMemcpy3DBatchAsync_v2_ptsz(count, copies, flags, stream));
}

CUresult hook_cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    return wait_event(driver.cuStreamWaitEvent, stream, event, flags, or_legacy(stream));
}

CUresult hook_cuStreamWaitEvent_ptsz(CUstream stream, CUevent event, unsigned flags)
{
    return wait_event(driver.cuStreamWaitEvent_ptsz, stream, event, flags, or_per_thread(stream));
}

CUresult hook_cuIpcOpenEventHandle(CUevent *event, CUipcEventHandle handle)
{
    shares_events = true;
    return driver.cuIpcOpenEventHandle(event, handle);
}

CUresult hook_cuIpcGetEventHandle(CUipcEventHandle *handle, CUevent event)
{
    shares_events = true;
    return driver.cuIpcGetEventHandle(handle, event);
}
