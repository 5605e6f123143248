/* What the wrappers of wrappers.c do around the driver's call, grouped by the file that does it.
 * All run on the program's thread that makes the call, which holds none of feedshim's locks.
 *
 * `tracked` is what the matching begin returned: false if feedshim stays out of this call.
 * `result` is the driver's, and is returned. `real` is the driver's function, to be called with the
 * arguments after it. Where there is no `real`, `stream` is never 0. */
#ifndef FEEDSHIM_HOOKS_CLASSES_H
#define FEEDSHIM_HOOKS_CLASSES_H

#include "copy/ahead.h"
#include "driver/driver.h"
#include "stats/stats.h"

/* context.c */
CUresult hooks_destroy_context(cuCtxDestroy_fn *real, CUcontext context);
CUresult hooks_reset_primary(cuDevicePrimaryCtxReset_fn *real, CUdevice device);
CUresult hooks_release_primary(cuDevicePrimaryCtxRelease_fn *real, CUdevice device);

/* device_memory.c */
struct hooked_alloc {
    enum alloc_kind kind;
    bool tracked;
    bool retried;
    CUresult result;
    struct stats_span span;
};
struct hooked_alloc hooks_alloc_begin(enum alloc_kind kind);
/* True, at most once, if feedshim has given back its own device memory for another attempt. */
bool hooks_alloc_should_retry(struct hooked_alloc *alloc, CUresult result, size_t bytes);
/* `key` is where the driver has put the address or handle, if it succeeded. */
CUresult hooks_alloc_end(struct hooked_alloc *alloc, const unsigned long long *key, size_t bytes);
/* If the first is true, the second must follow, with the result of the new attempt. */
bool hooks_array_should_retry(CUresult result);
CUresult hooks_array_retried(CUresult result);

/* free.c */
CUresult hooks_free_async(cuMemFreeAsync_fn *real, CUdeviceptr address, CUstream stream);

/* host_memory.c. The first follows hooks_alloc_begin. */
CUresult hooks_pinned(struct hooked_alloc *alloc, CUresult result, void **address, size_t bytes);
CUresult hooks_unpin(cuMemFreeHost_fn *real, void *address);
void hooks_memory_kind(unsigned type, const CUmemLocation *location);

/* host_writers.c */
bool hooks_writer_begin(void);
CUresult hooks_writer_end(bool tracked, CUresult result, CUstream stream);
CUresult hooks_graph_end(bool tracked, CUresult result, CUstream stream);
CUresult hooks_wait_event(CUstream stream_0, cuStreamWaitEvent_fn *real, CUstream stream,
                          CUevent event, unsigned flags);
void hooks_share_event(void);
void hooks_context_wait(void);

/* init.c */
CUresult hooks_looked_up(CUresult result, const char *name, int version, uint64_t flags,
                         void **function);

/* launch.c */
CUresult hooks_launched(CUresult result, CUstream stream);

/* sharing.c */
void hooks_share_memory(CUdeviceptr address);
CUresult hooks_imported(CUresult result, const CUdeviceptr *address);

/* stream.c */
bool hooks_capture_opening(CUstream stream);
CUresult hooks_capture_opened(bool tracked, CUresult result, CUstream stream);
CUresult hooks_capture_ended(CUresult result, CUstream stream);
CUresult hooks_destroy_stream(cuStreamDestroy_fn *real, CUstream stream);

/* sync.c */
struct hooked_sync {
    bool tracked;
    uint64_t start_ns;
    struct ahead_wait wait;
};
struct hooked_sync hooks_sync_begin(void);
CUresult hooks_sync_end(struct hooked_sync sync, CUresult result);

#endif
