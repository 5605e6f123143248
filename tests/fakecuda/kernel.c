#include "kernel.h"

#include <stdalign.h>
#include <string.h>

#include "memory.h"
#include "stream.h"

/* A registered kernel, or a global if it has no twin. Never freed. */
struct CUfunc_st {
    fakecuda_twin *twin;
    size_t parameter_count, parameter_sizes[FAKECUDA_MAX_PARAMETERS];
    size_t global_bytes;
    struct CUfunc_st *next;
    char name[];
};

struct CUmod_st {
    struct handle handle;
    CUcontext context;
};

struct global {
    struct handle handle;
    CUmodule module;
    CUfunction symbol;
    CUdeviceptr address;
};

struct launch {
    fakecuda_twin *twin;
    alignas(uint64_t) char values[FAKECUDA_MAX_PARAMETERS][FAKECUDA_MAX_PARAMETER_SIZE];
};

static CUfunction symbols;
static struct handles modules = {.object_size = sizeof(struct CUmod_st),
                                 .stale_message = "an unloaded module is used"};
static struct handles globals = {.object_size = sizeof(struct global)};

static CUfunction find_symbol(const char *name)
{
    CUfunction symbol = symbols;
    while (symbol && strcmp(symbol->name, name) != 0)
        symbol = symbol->next;
    return symbol;
}

static CUfunction add_symbol(const char *name)
{
    CUfunction symbol = find_symbol(name);
    if (symbol)
        return symbol;
    size_t size = strlen(name) + 1;
    symbol = must_allocate(sizeof(*symbol) + size);
    memcpy(symbol->name, name, size);
    symbol->next = symbols;
    return symbols = symbol;
}

EXPORT fakecuda_register_kernel_fn fakecuda_register_kernel;
void fakecuda_register_kernel(const char *name, fakecuda_twin *twin, const size_t *parameter_sizes,
                              size_t parameter_count)
{
    if (call_in_forked_child())
        return;
    pthread_mutex_lock(&fake_lock);
    CUfunction symbol = add_symbol(name);
    symbol->twin = twin;
    symbol->parameter_count = parameter_count;
    for (size_t i = 0; i < parameter_count; i++) {
        if (i == FAKECUDA_MAX_PARAMETERS || parameter_sizes[i] > FAKECUDA_MAX_PARAMETER_SIZE)
            misuse("a kernel's parameters are too many or too large");
        symbol->parameter_sizes[i] = parameter_sizes[i];
    }
    pthread_mutex_unlock(&fake_lock);
}

EXPORT fakecuda_register_global_fn fakecuda_register_global;
void fakecuda_register_global(const char *name, size_t bytes)
{
    if (call_in_forked_child())
        return;
    pthread_mutex_lock(&fake_lock);
    add_symbol(name)->global_bytes = bytes;
    pthread_mutex_unlock(&fake_lock);
}

static void unload(CUmodule module)
{
    FOR_EACH_HANDLE (struct global *, global, &globals) {
        if (global->module == module) {
            region_destroy(region_find(global->address));
            handle_destroy(global);
        }
    }
    handle_destroy(module);
}

void modules_drop(CUcontext context)
{
    FOR_EACH_HANDLE (CUmodule, module, &modules)
        if (module->context == context)
            unload(module);
}

CUresult module_load(CUmodule *module, const void *image)
{
    if (!module || !image)
        return ERROR_INVALID_VALUE;
    *module = handle_create(&modules);
    (*module)->context = context_current();
    return CUDA_SUCCESS;
}

CUresult module_unload(CUmodule module)
{
    if (handle_check(&modules, module))
        return ERROR_INVALID_HANDLE;
    schedule_drain(module->context, false);
    unload(module);
    return CUDA_SUCCESS;
}

CUresult module_function(CUfunction *function, CUmodule module, const char *name)
{
    if (handle_check(&modules, module))
        return ERROR_INVALID_HANDLE;
    *function = find_symbol(name);
    return *function && (*function)->twin ? CUDA_SUCCESS : ERROR_NOT_FOUND;
}

static struct global *instance_of(CUfunction symbol, CUmodule module)
{
    FOR_EACH_HANDLE (struct global *, global, &globals)
        if (global->module == module && global->symbol == symbol)
            return global;
    struct region *region = region_allocate(REGION_GLOBAL, symbol->global_bytes, module->context);
    if (!region)
        return NULL;
    memset(region_memory(region->start, region->bytes), 0, region->bytes);
    struct global *global = handle_create(&globals);
    *global = (struct global){global->handle, module, symbol, region->start};
    return global;
}

CUresult module_global(CUdeviceptr *address, size_t *bytes, CUmodule module, const char *name)
{
    if (handle_check(&modules, module))
        return ERROR_INVALID_HANDLE;
    CUfunction symbol = find_symbol(name);
    if (!symbol || !symbol->global_bytes)
        return ERROR_NOT_FOUND;
    const struct global *global = instance_of(symbol, module);
    if (!global)
        return ERROR_OUT_OF_MEMORY;
    if (address)
        *address = global->address;
    if (bytes)
        *bytes = symbol->global_bytes;
    return CUDA_SUCCESS;
}

static void *kernel_memory(unsigned long long address, size_t bytes)
{
    void *memory = region_memory(address, bytes);
    int pageable_access = 0;
    if (!memory && !region_is_device_address(address))
        device_attribute(&pageable_access, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, 0);
    return pageable_access ? as_pointer(address) : memory;
}

static bool run_twin(struct operation *operation, uint64_t now)
{
    struct launch *launch = operation->work.data;
    void *arguments[FAKECUDA_MAX_PARAMETERS];
    for (size_t i = 0; i < FAKECUDA_MAX_PARAMETERS; i++)
        arguments[i] = launch->values[i];
    struct fakecuda_launch call = {
        .arguments = arguments,
        .elapsed_ns = operation->started ? now - operation->start_ns : 0,
        .memory = kernel_memory,
    };
    enum fakecuda_step step = launch->twin(&call);
    if (step == FAKECUDA_FAULT)
        operation->context->fault = ERROR_ILLEGAL_ADDRESS;
    if (step != FAKECUDA_AGAIN)
        return true;
    bool sleeps = call.resume_ns > call.elapsed_ns;
    operation->resume_at = sleeps ? operation->start_ns + call.resume_ns : now + POLL_NS;
    operation->end_ns = operation->resume_at;
    return false;
}

CUresult kernel_launch(CUfunction function, CUstream stream, void **arguments)
{
    if (!function)
        return ERROR_INVALID_HANDLE;
    if (function->parameter_count && !arguments)
        return ERROR_INVALID_VALUE;
    struct launch launch = {.twin = function->twin};
    for (size_t i = 0; i < function->parameter_count; i++)
        memcpy(launch.values[i], arguments[i], function->parameter_sizes[i]);
    schedule_wait_for_room(context_current());
    return stream_submit(stream,
                         &(struct work){.step = run_twin, .size = sizeof(launch), .data = &launch});
}
