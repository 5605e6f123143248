/* Work through which a stream and the host signal each other. */
#include <string.h>

#include "common/clock.h"
#include "memory.h"
#include "stream.h"

struct host_call {
    CUhostFn function;
    CUstreamCallback callback;
    CUstream stream;
    void *data;
};

enum comparison {
    COMPARE_AT_LEAST,
    COMPARE_EQUAL,
    COMPARE_AND,
    COMPARE_NOR,
};

struct value_access {
    CUdeviceptr address;
    uint64_t value;
    size_t bytes;
    enum comparison comparison;
};

static bool call_host(struct operation *operation, uint64_t now)
{
    (void)now;
    const struct host_call *call = operation->work.data;
    CUresult status = operation->context->fault;
    pthread_mutex_unlock(&fake_lock);
    if (call->function)
        call->function(call->data);
    else
        call->callback(call->stream, status, call->data);
    pthread_mutex_lock(&fake_lock);
    operation->end_ns = clock_now_ns();
    return true;
}

static CUresult submit_host_call(struct host_call call)
{
    if (!call.function && !call.callback)
        return ERROR_INVALID_VALUE;
    return stream_submit(call.stream, &(struct work){.step = call_host,
                                                     .on_host = true,
                                                     .despite_fault = call.callback != NULL,
                                                     .size = sizeof(call),
                                                     .data = &call});
}

CUresult stream_host_function(CUstream stream, CUhostFn function, void *data)
{
    return submit_host_call((struct host_call){function, NULL, stream, data});
}

CUresult stream_callback(CUstream stream, CUstreamCallback callback, void *data)
{
    return submit_host_call((struct host_call){NULL, callback, stream, data});
}

static void *locate(const struct value_access *access)
{
    void *memory = region_memory(access->address, access->bytes);
    if (!memory)
        misuse("a stream's value is in memory that has been freed");
    return memory;
}

static bool is_satisfied(const struct value_access *access)
{
    bool narrow = access->bytes == sizeof(uint32_t);
    uint64_t seen = narrow ? __atomic_load_n((uint32_t *)locate(access), __ATOMIC_ACQUIRE)
                           : __atomic_load_n((uint64_t *)locate(access), __ATOMIC_ACQUIRE);
    switch (access->comparison) {
    case COMPARE_AT_LEAST:
        return narrow ? (int32_t)(seen - access->value) >= 0 : (int64_t)(seen - access->value) >= 0;
    case COMPARE_EQUAL:
        return seen == access->value;
    case COMPARE_AND:
        return seen & access->value;
    default:
        return (seen | access->value) != (narrow ? UINT32_MAX : UINT64_MAX);
    }
}

static bool wait_value(struct operation *operation, uint64_t now)
{
    operation->end_ns = now;
    operation->resume_at = now + POLL_NS;
    return is_satisfied(operation->work.data);
}

static bool write_value(struct operation *operation, uint64_t now)
{
    (void)now;
    const struct value_access *access = operation->work.data;
    if (access->bytes == sizeof(uint32_t))
        __atomic_store_n((uint32_t *)locate(access), (uint32_t)access->value, __ATOMIC_RELEASE);
    else
        __atomic_store_n((uint64_t *)locate(access), access->value, __ATOMIC_RELEASE);
    return true;
}

static CUresult submit_access(CUstream stream, operation_step *step, struct value_access access)
{
    if (access.address % access.bytes || !region_covering(access.address, access.bytes))
        return ERROR_INVALID_VALUE;
    return stream_submit(stream,
                         &(struct work){.step = step, .size = sizeof(access), .data = &access});
}

CUresult stream_wait_value(CUstream stream, CUdeviceptr address, uint64_t value, size_t bytes,
                           unsigned comparison)
{
    return submit_access(stream, wait_value,
                         (struct value_access){address, value, bytes, comparison & COMPARE_NOR});
}

CUresult stream_write_value(CUstream stream, CUdeviceptr address, uint64_t value, size_t bytes)
{
    return submit_access(stream, write_value,
                         (struct value_access){.address = address, .value = value, .bytes = bytes});
}

static void *bytes_at(CUdeviceptr address, size_t bytes)
{
    return region_is_device_address(address)
               ? locate(&(struct value_access){.address = address, .bytes = bytes})
               : as_pointer(address);
}

static bool copy_now(struct operation *operation, uint64_t now)
{
    (void)now;
    const struct fakecuda_copy *copy = operation->work.data;
    memcpy(bytes_at(copy->to, copy->bytes), bytes_at(copy->from, copy->bytes), copy->bytes);
    return true;
}

CUresult stream_late_copy(CUstream stream, const struct fakecuda_copy *copies, size_t count)
{
    CUresult result = CUDA_SUCCESS;
    for (size_t i = 0; i < count && !result; i++) {
        struct fakecuda_copy copy = copies[i];
        result = stream_submit(
            stream, &(struct work){.step = copy_now, .size = sizeof(copy), .data = &copy});
    }
    return result;
}
