#include "stream.h"

#include "memory.h"

/* As on a GPU: a context has room for one stream, takes device memory for four more at a time, and
 * keeps that until it ends. */
#define STREAMS_PER_CHUNK 4
#define STREAM_CHUNK (2 * MIB)

struct handles stream_handles = {.object_size = sizeof(struct CUstream_st),
                                 .stale_message = "a destroyed stream is used"};

static CUstream create(CUcontext context, unsigned flags)
{
    CUstream stream = handle_create(&stream_handles);
    stream->context = context;
    stream->flags = flags;
    /* Uneven weights let one stream fall far behind another. */
    stream->weight = 1U << (2 * schedule_random(4));
    return stream;
}

static void destroy(CUstream stream)
{
    capture_leave(stream);
    operation_assign(&stream->last, NULL);
    operation_assign(&stream->last_buffered, NULL);
    handle_destroy(stream);
}

static bool is_legacy(CUstream stream)
{
    return stream == stream->context->legacy_stream;
}

CUstream stream_create_legacy(CUcontext context)
{
    return create(context, 0);
}

void streams_drop(CUcontext context)
{
    FOR_EACH_HANDLE (CUstream, stream, &stream_handles)
        if (stream->context == context)
            destroy(stream);
    devices[context->device].used_bytes -= context->stream_bytes;
    context->stream_bytes = 0;
}

size_t streams_count_created(CUcontext context)
{
    size_t count = 0;
    FOR_EACH_HANDLE (CUstream, stream, &stream_handles)
        count += !stream->thread && !is_legacy(stream) && (!context || stream->context == context);
    return count;
}

static bool make_room_for_stream(CUcontext context)
{
    if (streams_count_created(context) <= context->stream_bytes / STREAM_CHUNK * STREAMS_PER_CHUNK)
        return true;
    if (!device_charge(context->device, STREAM_CHUNK))
        return false;
    context->stream_bytes += STREAM_CHUNK;
    return true;
}

static void drop_streams_of_thread(void *unused)
{
    (void)unused;
    if (call_in_forked_child())
        return;
    pthread_mutex_lock(&fake_lock);
    FOR_EACH_HANDLE (CUstream, stream, &stream_handles)
        if (stream->thread == call_thread_id())
            destroy(stream);
    pthread_mutex_unlock(&fake_lock);
}

static CUstream per_thread_stream(CUcontext context)
{
    static pthread_key_t thread_exit;
    static bool have_key;
    FOR_EACH_HANDLE (CUstream, stream, &stream_handles)
        if (stream->context == context && stream->thread == call_thread_id())
            return stream;
    if (!have_key)
        have_key = pthread_key_create(&thread_exit, drop_streams_of_thread) == 0;
    CUstream stream = create(context, 0);
    stream->thread = call_thread_id();
    if (have_key)
        pthread_setspecific(thread_exit, stream);
    return stream;
}

CUresult stream_resolve(CUstream *stream)
{
    if (*stream != CU_STREAM_LEGACY && *stream != CU_STREAM_PER_THREAD) {
        CUresult result = handle_check(&stream_handles, *stream);
        return result ? result : (*stream)->context->fault;
    }
    CUcontext context = context_current();
    CUresult result = context_status(context);
    if (!result)
        *stream = *stream == CU_STREAM_LEGACY ? context->legacy_stream : per_thread_stream(context);
    return result;
}

CUresult stream_resolve_for_work(CUstream *stream)
{
    CUresult result = stream_resolve(stream);
    if (result)
        return result;
    if (is_legacy(*stream) && capture_invalidate_in((*stream)->context, true))
        return ERROR_STREAM_CAPTURE_IMPLICIT;
    const struct capture *capture = (*stream)->capture;
    return capture && capture->invalidated ? ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

static void depend_on_blocking_streams(struct operation *operation)
{
    for (struct operation *earlier = operation->context->newest; earlier && !earlier->legacy;
         earlier = earlier->older)
        if (earlier->blocking)
            operation_depend(operation, earlier);
}

struct operation *stream_enqueue(CUstream resolved, const struct work *work,
                                 struct operation *after)
{
    if (resolved->capture) {
        graph_append(resolved->capture->graph, work);
        return NULL;
    }
    struct operation *operation = operation_create(resolved->context, work);
    operation->legacy = is_legacy(resolved);
    operation->blocking = !(resolved->flags & CU_STREAM_NON_BLOCKING);
    operation->weight = resolved->weight;
    operation_depend(operation, resolved->last);
    operation_depend(operation, after);
    operation_depend(operation, resolved->context->awaited);
    if (operation->legacy)
        depend_on_blocking_streams(operation);
    else if (operation->blocking)
        operation_depend(operation, resolved->context->legacy_stream->last);
    operation_assign(&resolved->last, operation);
    operation_submit(operation);
    return operation;
}

CUresult stream_submit(CUstream stream, const struct work *work)
{
    CUresult result = stream_resolve_for_work(&stream);
    if (!result)
        stream_enqueue(stream, work, NULL);
    return result;
}

CUresult stream_create(CUstream *stream, unsigned flags)
{
    if (!stream || flags > CU_STREAM_NON_BLOCKING)
        return ERROR_INVALID_VALUE;
    if (!make_room_for_stream(context_current()))
        return ERROR_OUT_OF_MEMORY;
    *stream = create(context_current(), flags);
    return CUDA_SUCCESS;
}

CUresult stream_destroy(CUstream stream)
{
    if (stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD ||
        handle_check(&stream_handles, stream))
        return ERROR_INVALID_HANDLE;
    CUresult fault = stream->context->fault;
    if (!fault)
        destroy(stream);
    return fault;
}

static CUresult resolve_for_status(CUstream *stream)
{
    CUresult result = stream_resolve_for_work(stream);
    if (result)
        return result;
    if ((*stream)->capture) {
        (*stream)->capture->invalidated = true;
        return ERROR_STREAM_CAPTURE_UNSUPPORTED;
    }
    return capture_check_unsafe_call();
}

CUresult stream_query(CUstream stream)
{
    CUresult result = resolve_for_status(&stream);
    if (result)
        return result;
    schedule_advance();
    if (stream->context->fault)
        return stream->context->fault;
    bool busy = is_legacy(stream) ? schedule_has_blocking_work(stream->context, UINT64_MAX)
                                  : stream->last && !stream->last->done;
    return busy ? ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult stream_synchronize(CUstream stream)
{
    CUresult result = resolve_for_status(&stream);
    if (result)
        return result;
    CUcontext context = stream->context;
    if (is_legacy(stream))
        schedule_drain(context, true);
    else
        schedule_wait_for(stream->last);
    pools_release_excess();
    return context->fault;
}

CUresult stream_flags(CUstream stream, unsigned *flags)
{
    CUresult result = stream_resolve(&stream);
    if (!result)
        *flags = stream->flags;
    return result;
}

CUresult stream_context(CUstream stream, CUcontext *context)
{
    CUresult result = stream_resolve(&stream);
    if (!result)
        *context = stream->context;
    return result;
}
