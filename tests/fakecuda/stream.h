/* Streams, events, capture and graphs. A CUstream parameter is the program's handle, with NULL
 * already replaced by CU_STREAM_LEGACY or CU_STREAM_PER_THREAD, unless it is called "resolved". */
#ifndef FEEDSHIM_TESTS_FAKECUDA_STREAM_H
#define FEEDSHIM_TESTS_FAKECUDA_STREAM_H

#include "context.h"
#include "schedule.h"

struct CUstream_st {
    struct handle handle;
    CUcontext context;
    unsigned flags, weight;
    uint64_t thread; /* the owner of a per-thread stream */
    struct operation *last;
    size_t buffered_bytes; /* of pageable uploads that have not run */
    struct operation *last_buffered;
    struct capture *capture;
};

extern struct handles stream_handles;

CUstream stream_create_legacy(CUcontext context);
void streams_drop(CUcontext context);
/* In all contexts, given NULL. */
size_t streams_count_created(CUcontext context);

CUresult stream_resolve(CUstream *stream);
/* Also refuses, as the driver does, a stream that may not take work now. */
CUresult stream_resolve_for_work(CUstream *stream);
/* Queues the work behind `after`, if any, or adds it to the capture and returns NULL. The result
 * is valid until the lock is dropped. */
struct operation *stream_enqueue(CUstream resolved, const struct work *work,
                                 struct operation *after);
CUresult stream_submit(CUstream stream, const struct work *work);

CUresult stream_create(CUstream *stream, unsigned flags);
CUresult stream_destroy(CUstream stream);
CUresult stream_query(CUstream stream);
CUresult stream_synchronize(CUstream stream);
CUresult stream_flags(CUstream stream, unsigned *flags);
CUresult stream_context(CUstream stream, CUcontext *context);

CUresult stream_host_function(CUstream stream, CUhostFn function, void *data);
CUresult stream_callback(CUstream stream, CUstreamCallback callback, void *data);
CUresult stream_wait_value(CUstream stream, CUdeviceptr address, uint64_t value, size_t bytes,
                           unsigned comparison);
CUresult stream_write_value(CUstream stream, CUdeviceptr address, uint64_t value, size_t bytes);
CUresult stream_late_copy(CUstream stream, const struct fakecuda_copy *copies, size_t count);

void events_drop(CUcontext context);
size_t events_count(void);
CUresult event_create(CUevent *event, unsigned flags);
CUresult event_destroy(CUevent event);
CUresult event_record(CUevent event, CUstream stream);
CUresult event_record_context(CUevent event, CUcontext context);
CUresult event_query(CUevent event);
CUresult event_synchronize(CUevent event);
CUresult event_elapsed(float *milliseconds, CUevent start, CUevent end);
CUresult event_wait(CUstream stream, CUevent event);
CUresult event_wait_in_context(CUevent event, CUcontext context);
CUresult event_wait_external(CUstream stream);
CUresult event_export(CUipcEventHandle *handle, CUevent event);

struct capture {
    struct handle handle;
    uint64_t id, thread;
    enum capture_mode mode;
    bool invalidated;
    CUstream origin;
    CUgraph graph;
};

/* For the calls that a capture in global or thread-local mode forbids; invalidates it. */
CUresult capture_check_unsafe_call(void);
/* Returns whether the context had a capture, of a blocking stream if so asked. */
bool capture_invalidate_in(CUcontext context, bool blocking_only);
struct capture *capture_find(uint64_t id);
void capture_leave(CUstream resolved);
CUresult capture_begin(CUstream stream, unsigned mode, CUgraph graph);
CUresult capture_end(CUstream stream, CUgraph *graph);
CUresult capture_status(CUstream stream, unsigned *status);
CUresult capture_exchange_mode(unsigned *mode);

void graph_append(CUgraph graph, const struct work *work);
CUresult graph_create(CUgraph *graph);
CUresult graph_destroy(CUgraph graph);
CUresult graph_instantiate(CUgraphExec *executable, CUgraph graph);
CUresult graph_launch(CUgraphExec executable, CUstream stream);

#endif
