#include "kernels.h"

#include <dlfcn.h>
#include <pthread.h>

#include "kernel_table.h"

/* Small enough to be resident all at once on any data-centre GPU, so that the threads of
 * delayed_read spin side by side. */
#define BLOCKS 128
#define THREADS_PER_BLOCK 256

#define SYMBOL_NAME "support_symbol"

static void register_twins(void)
{
    static const size_t sizes[KERNEL_MAX_PARAMETERS] = {8, 8, 8, 8};
    if (!cuda_is_fake())
        return;
    fakecuda_register_kernel_fn *register_kernel =
        (fakecuda_register_kernel_fn *)dlsym(cuda_load(), "fakecuda_register_kernel");
    fakecuda_register_global_fn *register_global =
        (fakecuda_register_global_fn *)dlsym(cuda_load(), "fakecuda_register_global");
    for (size_t i = 0; i < KERNEL_COUNT; i++)
        register_kernel(kernel_table[i].name, kernel_table[i].twin, sizes,
                        kernel_table[i].parameter_count);
    register_global(SYMBOL_NAME, KERNELS_SYMBOL_BYTES);
}

void kernels_load(struct kernels *kernels)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_twins);
    kernels->api = &cu;
    CUDA_CHECK(cu.ModuleLoadData(&kernels->module, kernels_ptx));
    for (size_t i = 0; i < KERNEL_COUNT; i++)
        CUDA_CHECK(
            cu.ModuleGetFunction(&kernels->functions[i], kernels->module, kernel_table[i].name));
    size_t bytes = 0;
    CUDA_CHECK(cu.ModuleGetGlobal(&kernels->symbol, &bytes, kernels->module, SYMBOL_NAME));
}

static CUresult launch(const struct kernels *kernels, enum kernel kernel, CUstream stream,
                       uint64_t *arguments)
{
    const struct kernel_definition *definition = &kernel_table[kernel];
    void *parameters[KERNEL_MAX_PARAMETERS] = {NULL};
    for (size_t i = 0; arguments && i < definition->parameter_count; i++)
        parameters[i] = &arguments[i];
    return kernels->api->LaunchKernel(kernels->functions[kernel], definition->parallel ? BLOCKS : 1,
                                      1, 1, definition->parallel ? THREADS_PER_BLOCK : 1, 1, 1, 0,
                                      stream, arguments ? parameters : NULL, NULL);
}

void kernels_warm(const struct kernels *kernels)
{
    CUdeviceptr scratch = kernels->symbol;
    CUDA_CHECK(kernel_empty(kernels, NULL));
    CUDA_CHECK(kernel_spin(kernels, NULL, 0));
    CUDA_CHECK(kernel_wait_flag(kernels, NULL, cuda_pointer(scratch), 0));
    CUDA_CHECK(kernel_fill(kernels, NULL, scratch, 0, 0));
    CUDA_CHECK(kernel_transform(kernels, NULL, scratch, scratch, 0, 0));
    CUDA_CHECK(kernel_delayed_read(kernels, NULL, scratch, scratch, 0, 0));
    CUDA_CHECK(kernel_checksum(kernels, NULL, scratch, scratch, 0));
    CUDA_CHECK(kernels->api->StreamSynchronize(NULL));
}

CUresult kernel_empty(const struct kernels *kernels, CUstream stream)
{
    return launch(kernels, KERNEL_EMPTY, stream, NULL);
}

CUresult kernel_spin(const struct kernels *kernels, CUstream stream, uint64_t ns)
{
    return launch(kernels, KERNEL_SPIN, stream, (uint64_t[]){ns});
}

CUresult kernel_wait_flag(const struct kernels *kernels, CUstream stream, struct kernel_flag *flag,
                          uint64_t limit_ns)
{
    return launch(kernels, KERNEL_WAIT_FLAG, stream, (uint64_t[]){cuda_address(flag), limit_ns});
}

CUresult kernel_fill(const struct kernels *kernels, CUstream stream, CUdeviceptr to, size_t bytes,
                     uint64_t seed)
{
    return launch(kernels, KERNEL_FILL, stream, (uint64_t[]){to, bytes, seed});
}

CUresult kernel_transform(const struct kernels *kernels, CUstream stream, CUdeviceptr to,
                          CUdeviceptr from, size_t bytes, uint8_t addend)
{
    return launch(kernels, KERNEL_TRANSFORM, stream, (uint64_t[]){to, from, bytes, addend});
}

CUresult kernel_delayed_read(const struct kernels *kernels, CUstream stream, CUdeviceptr to,
                             CUdeviceptr from, size_t bytes, uint64_t ns)
{
    return launch(kernels, KERNEL_DELAYED_READ, stream, (uint64_t[]){to, from, bytes, ns});
}

CUresult kernel_checksum(const struct kernels *kernels, CUstream stream, CUdeviceptr sum,
                         CUdeviceptr from, size_t bytes)
{
    return launch(kernels, KERNEL_CHECKSUM, stream, (uint64_t[]){sum, from, bytes});
}

CUresult kernel_fault(const struct kernels *kernels, CUstream stream)
{
    return launch(kernels, KERNEL_FAULT, stream, NULL);
}
