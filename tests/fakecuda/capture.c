#include "stream.h"

static struct handles captures = {.object_size = sizeof(struct capture)};
static _Thread_local enum capture_mode thread_mode = CAPTURE_GLOBAL;

static bool forbids_unsafe_calls(const struct capture *capture)
{
    if (thread_mode == CAPTURE_RELAXED || capture->mode == CAPTURE_RELAXED)
        return false;
    return capture->thread == call_thread_id() ||
           (thread_mode == CAPTURE_GLOBAL && capture->mode == CAPTURE_GLOBAL);
}

CUresult capture_check_unsafe_call(void)
{
    CUresult result = CUDA_SUCCESS;
    FOR_EACH_HANDLE (struct capture *, capture, &captures) {
        if (forbids_unsafe_calls(capture)) {
            capture->invalidated = true;
            result = ERROR_STREAM_CAPTURE_UNSUPPORTED;
        }
    }
    return result;
}

static bool is_captured_in(CUstream stream, CUcontext context, bool blocking_only)
{
    return stream->capture && stream->context == context &&
           !(blocking_only && (stream->flags & CU_STREAM_NON_BLOCKING));
}

bool capture_invalidate_in(CUcontext context, bool blocking_only)
{
    bool found = false;
    if (captures.live == 0)
        return false;
    FOR_EACH_HANDLE (CUstream, stream, &stream_handles)
        if (is_captured_in(stream, context, blocking_only))
            found = stream->capture->invalidated = true;
    return found;
}

struct capture *capture_find(uint64_t id)
{
    FOR_EACH_HANDLE (struct capture *, capture, &captures)
        if (capture->id == id)
            return capture;
    return NULL;
}

static void close_capture(struct capture *capture)
{
    FOR_EACH_HANDLE (CUstream, stream, &stream_handles)
        if (stream->capture == capture)
            stream->capture = NULL;
    handle_destroy(capture);
}

void capture_leave(CUstream resolved)
{
    struct capture *capture = resolved->capture;
    if (capture && capture->origin == resolved) {
        graph_destroy(capture->graph);
        close_capture(capture);
    }
}

CUresult capture_begin(CUstream stream, unsigned mode, CUgraph graph)
{
    static uint64_t last_id;
    if (stream == CU_STREAM_LEGACY)
        return ERROR_STREAM_CAPTURE_UNSUPPORTED;
    CUresult result = mode > CAPTURE_RELAXED ? ERROR_INVALID_VALUE : stream_resolve(&stream);
    if (result)
        return result;
    if (stream->capture)
        return ERROR_ILLEGAL_STATE;
    if (!graph)
        graph_create(&graph);
    struct capture *capture = stream->capture = handle_create(&captures);
    capture->id = ++last_id;
    capture->thread = call_thread_id();
    capture->mode = mode;
    capture->origin = stream;
    capture->graph = graph;
    return CUDA_SUCCESS;
}

CUresult capture_end(CUstream stream, CUgraph *graph)
{
    CUresult result = stream_resolve(&stream);
    if (result)
        return result;
    struct capture *capture = stream->capture;
    if (!capture)
        return ERROR_ILLEGAL_STATE;
    if (capture->origin != stream)
        return ERROR_STREAM_CAPTURE_UNMATCHED;
    if (capture->mode != CAPTURE_RELAXED && capture->thread != call_thread_id())
        result = ERROR_STREAM_CAPTURE_WRONG_THREAD;
    else if (capture->invalidated)
        result = ERROR_STREAM_CAPTURE_INVALIDATED;
    if (graph)
        *graph = result ? NULL : capture->graph;
    if (result)
        graph_destroy(capture->graph);
    close_capture(capture);
    return result;
}

CUresult capture_status(CUstream stream, unsigned *status)
{
    enum {
        STATUS_ACTIVE = 1,
        STATUS_INVALIDATED = 2
    };
    CUresult result = stream_resolve(&stream);
    if (result)
        return result;
    if (captures.live && stream == stream->context->legacy_stream) {
        FOR_EACH_HANDLE (CUstream, other, &stream_handles)
            if (is_captured_in(other, stream->context, true))
                return ERROR_STREAM_CAPTURE_IMPLICIT;
    }
    *status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (stream->capture)
        *status = stream->capture->invalidated ? STATUS_INVALIDATED : STATUS_ACTIVE;
    return CUDA_SUCCESS;
}

CUresult capture_exchange_mode(unsigned *mode)
{
    if (!mode || *mode > CAPTURE_RELAXED)
        return ERROR_INVALID_VALUE;
    enum capture_mode before = thread_mode;
    thread_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}
