#include <string.h>

#include "stream.h"

struct CUevent_st {
    struct handle handle;
    CUcontext context;
    unsigned flags;
    struct operation *record;
    uint64_t capture_id; /* of the capture in which it was last recorded */
};

static struct handles events = {.object_size = sizeof(struct CUevent_st),
                                .stale_message = "a destroyed event is used"};
static const struct work marker;

static CUresult check(CUevent event)
{
    CUresult result = handle_check(&events, event);
    return result ? result : event->context->fault;
}

static void destroy(CUevent event)
{
    operation_assign(&event->record, NULL);
    handle_destroy(event);
}

void events_drop(CUcontext context)
{
    FOR_EACH_HANDLE (CUevent, event, &events)
        if (event->context == context)
            destroy(event);
}

size_t events_count(void)
{
    return events.live;
}

CUresult event_create(CUevent *event, unsigned flags)
{
    if (!event || ((flags & CU_EVENT_INTERPROCESS) && !(flags & CU_EVENT_DISABLE_TIMING)))
        return ERROR_INVALID_VALUE;
    *event = handle_create(&events);
    (*event)->context = context_current();
    (*event)->flags = flags;
    return CUDA_SUCCESS;
}

CUresult event_destroy(CUevent event)
{
    CUresult result = check(event);
    if (!result)
        destroy(event);
    return result;
}

CUresult event_record(CUevent event, CUstream stream)
{
    CUresult result = check(event);
    if (!result)
        result = stream_resolve_for_work(&stream);
    if (result)
        return result;
    if (event->context != stream->context)
        return ERROR_INVALID_HANDLE;
    event->capture_id = stream->capture ? stream->capture->id : 0;
    operation_assign(&event->record, stream_enqueue(stream, &marker, NULL));
    return CUDA_SUCCESS;
}

CUresult event_record_context(CUevent event, CUcontext context)
{
    CUresult result = check(event);
    if (result)
        return result;
    if (event->context != (context ? context : context_current()))
        return ERROR_INVALID_HANDLE;
    if (capture_invalidate_in(event->context, false))
        return ERROR_STREAM_CAPTURE_UNSUPPORTED;
    struct operation *record = operation_create(event->context, &marker);
    record->weight = 1;
    for (struct operation *earlier = event->context->oldest; earlier; earlier = earlier->newer)
        operation_depend(record, earlier);
    event->capture_id = 0;
    operation_assign(&event->record, record);
    operation_submit(record);
    return CUDA_SUCCESS;
}

static CUresult check_for_status(CUevent event)
{
    CUresult result = check(event);
    if (result)
        return result;
    if (!event->capture_id)
        return capture_check_unsafe_call();
    struct capture *capture = capture_find(event->capture_id);
    if (!capture)
        return ERROR_INVALID_VALUE;
    capture->invalidated = true;
    return ERROR_CAPTURED_EVENT;
}

CUresult event_query(CUevent event)
{
    CUresult result = check_for_status(event);
    if (result)
        return result;
    schedule_advance();
    if (event->context->fault)
        return event->context->fault;
    return event->record && !event->record->done ? ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult event_synchronize(CUevent event)
{
    CUresult result = check_for_status(event);
    if (result)
        return result;
    CUcontext context = event->context;
    schedule_wait_for(event->record);
    return context->fault;
}

CUresult event_elapsed(float *milliseconds, CUevent start, CUevent end)
{
    CUresult result = check(start);
    if (!result)
        result = check(end);
    if (result)
        return result;
    if (!start->record || !end->record || ((start->flags | end->flags) & CU_EVENT_DISABLE_TIMING))
        return ERROR_INVALID_HANDLE;
    schedule_advance();
    if (!start->record->done || !end->record->done)
        return ERROR_NOT_READY;
    *milliseconds = (float)((double)(int64_t)(end->record->end_ns - start->record->end_ns) / 1e6);
    return CUDA_SUCCESS;
}

static CUresult join_capture(CUstream stream, struct capture *capture)
{
    if (!capture)
        return ERROR_INVALID_VALUE;
    if (stream == stream->context->legacy_stream) {
        capture->invalidated = true;
        return ERROR_STREAM_CAPTURE_IMPLICIT;
    }
    if (stream->capture && stream->capture != capture) {
        stream->capture->invalidated = capture->invalidated = true;
        return ERROR_STREAM_CAPTURE_MERGE;
    }
    stream->capture = capture;
    return CUDA_SUCCESS;
}

CUresult event_wait(CUstream stream, CUevent event)
{
    CUresult result = check(event);
    if (!result)
        result = stream_resolve_for_work(&stream);
    if (result)
        return result;
    if (event->capture_id)
        return join_capture(stream, capture_find(event->capture_id));
    if (stream->capture && event->record) {
        stream->capture->invalidated = true;
        return ERROR_STREAM_CAPTURE_ISOLATION;
    }
    stream_enqueue(stream, &marker, event->record);
    return CUDA_SUCCESS;
}

CUresult event_wait_in_context(CUevent event, CUcontext context)
{
    CUresult result = check(event);
    if (result)
        return result;
    if (!context)
        context = context_current();
    if (capture_invalidate_in(context, false))
        return ERROR_STREAM_CAPTURE_UNSUPPORTED;
    struct operation *wait = operation_create(context, &marker);
    wait->weight = 1;
    operation_depend(wait, event->record);
    operation_depend(wait, context->awaited);
    operation_assign(&context->awaited, wait);
    operation_submit(wait);
    return CUDA_SUCCESS;
}

/* Every external semaphore has been signalled already. */
CUresult event_wait_external(CUstream stream)
{
    CUresult result = stream_resolve_for_work(&stream);
    if (!result)
        stream_enqueue(stream, &marker, NULL);
    return result;
}

CUresult event_export(CUipcEventHandle *handle, CUevent event)
{
    CUresult result = check(event);
    if (result)
        return result;
    memset(handle, 0, sizeof(*handle));
    return event->flags & CU_EVENT_INTERPROCESS ? CUDA_SUCCESS : ERROR_INVALID_HANDLE;
}
