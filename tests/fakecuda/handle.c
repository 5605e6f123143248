#include "handle.h"

#include <string.h>

void *handle_create(struct handles *kind)
{
    struct handle *handle = kind->free;
    if (handle) {
        kind->free = handle->next_free;
        memset(handle + 1, 0, kind->object_size - sizeof(*handle));
    } else {
        handle = must_allocate(kind->object_size);
        handle->next = kind->all;
        kind->all = handle;
    }
    handle->kind = kind;
    kind->live++;
    return handle;
}

void handle_destroy(void *object)
{
    struct handle *handle = object;
    struct handles *kind = handle->kind;
    handle->kind = NULL;
    handle->next_free = kind->free;
    kind->free = handle;
    kind->live--;
}

CUresult handle_check(const struct handles *kind, const void *object)
{
    const struct handle *handle = object;
    if (!handle)
        return ERROR_INVALID_HANDLE;
    if (handle->kind != kind)
        misuse(kind->stale_message);
    return CUDA_SUCCESS;
}

void *handle_next(const struct handles *kind, const void *object)
{
    struct handle *handle = object ? ((const struct handle *)object)->next : kind->all;
    while (handle && !handle->kind)
        handle = handle->next;
    return handle;
}
