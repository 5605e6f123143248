/* Every driver entry that feedshim touches, by its exported symbol: the symbol fixes the ABI.
 * Enumerations are declared `unsigned`, and structures that are only handed on `void`. */
#ifndef FEEDSHIM_DRIVER_FUNCTIONS_H
#define FEEDSHIM_DRIVER_FUNCTIONS_H

#include "driver/types.h"

/* The newest CUDA whose every function is either hooked here or listed in harmless.h. */
#define DRIVER_KNOWN_VERSION 13050

// clang-format off

/* X(symbol, class, parameters, arguments): the functions that feedshim intercepts.
 *
 * The class says what the function does that matters to feedshim. hooks/wrappers.c lists the
 * classes and makes each row's wrapper from its class, so a new function of a known class needs
 * only a row here. A class finds the parameters that it needs by name (`stream`, `address`,
 * `bytes`), and a _ptds or _ptsz suffix tells it that stream 0 is the per-thread stream. */
#define DRIVER_HOOKED_FUNCTIONS(X)                                                                 \
    X(cuInit, CUSTOM, (unsigned flags), (flags))                                                   \
    X(cuGetProcAddress, LOOK_UP, (const char *name, void **function, int version, uint64_t flags), \
      (name, function, version, flags))                                                            \
    X(cuGetProcAddress_v2, LOOK_UP, (const char *name, void **function, int version,               \
      uint64_t flags, unsigned *status), (name, function, version, flags, status))                 \
    X(cuDevicePrimaryCtxRetain, CUSTOM, (CUcontext *context, CUdevice device), (context, device))  \
    X(cuDevicePrimaryCtxRelease, RELEASE_PRIMARY, (CUdevice device), (device))                     \
    X(cuDevicePrimaryCtxRelease_v2, RELEASE_PRIMARY, (CUdevice device), (device))                  \
    X(cuDevicePrimaryCtxReset, RESET_PRIMARY, (CUdevice device), (device))                         \
    X(cuDevicePrimaryCtxReset_v2, RESET_PRIMARY, (CUdevice device), (device))                      \
    X(cuCtxDestroy, DESTROY_CONTEXT, (CUcontext context), (context))                               \
    X(cuCtxDestroy_v2, DESTROY_CONTEXT, (CUcontext context), (context))                            \
    X(cuCtxDetach, DESTROY_CONTEXT, (CUcontext context), (context))                                \
    X(cuGreenCtxCreate, CUSTOM, (CUgreenCtx *green, void *resources, CUdevice device,              \
      unsigned flags), (green, resources, device, flags))                                          \
    X(cuGreenCtxDestroy, CUSTOM, (CUgreenCtx green), (green))                                      \
    X(cuCtxEnablePeerAccess, CUSTOM, (CUcontext peer, unsigned flags), (peer, flags))              \
    X(cuMemcpyHtoD_v2, COPY, (CUdeviceptr to, const void *from, size_t bytes), (to, from, bytes))  \
    X(cuMemcpyHtoD_v2_ptds, COPY, (CUdeviceptr to, const void *from, size_t bytes),                \
      (to, from, bytes))                                                                           \
    X(cuMemcpyHtoDAsync_v2, COPY, (CUdeviceptr to, const void *from, size_t bytes,                 \
      CUstream stream), (to, from, bytes, stream))                                                 \
    X(cuMemcpyHtoDAsync_v2_ptsz, COPY, (CUdeviceptr to, const void *from, size_t bytes,            \
      CUstream stream), (to, from, bytes, stream))                                                 \
    X(cuMemcpyDtoH_v2, COPY, (void *to, CUdeviceptr from, size_t bytes), (to, from, bytes))        \
    X(cuMemcpyDtoH_v2_ptds, COPY, (void *to, CUdeviceptr from, size_t bytes), (to, from, bytes))   \
    X(cuMemcpyDtoHAsync_v2, COPY, (void *to, CUdeviceptr from, size_t bytes, CUstream stream),     \
      (to, from, bytes, stream))                                                                   \
    X(cuMemcpyDtoHAsync_v2_ptsz, COPY, (void *to, CUdeviceptr from, size_t bytes,                  \
      CUstream stream), (to, from, bytes, stream))                                                 \
    X(cuMemcpy, COPY, (CUdeviceptr to, CUdeviceptr from, size_t bytes), (to, from, bytes))         \
    X(cuMemcpy_ptds, COPY, (CUdeviceptr to, CUdeviceptr from, size_t bytes), (to, from, bytes))    \
    X(cuMemcpyAsync, COPY, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream),      \
      (to, from, bytes, stream))                                                                   \
    X(cuMemcpyAsync_ptsz, COPY, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream), \
      (to, from, bytes, stream))                                                                   \
    X(cuMemcpy2D_v2, COPY, (const CUDA_MEMCPY2D *copy), (copy))                                    \
    X(cuMemcpy2D_v2_ptds, COPY, (const CUDA_MEMCPY2D *copy), (copy))                               \
    X(cuMemcpy2DAsync_v2, COPY, (const CUDA_MEMCPY2D *copy, CUstream stream), (copy, stream))      \
    X(cuMemcpy2DAsync_v2_ptsz, COPY, (const CUDA_MEMCPY2D *copy, CUstream stream), (copy, stream)) \
    X(cuMemcpy3D_v2, COPY, (const CUDA_MEMCPY3D *copy), (copy))                                    \
    X(cuMemcpy3D_v2_ptds, COPY, (const CUDA_MEMCPY3D *copy), (copy))                               \
    X(cuMemcpy3DAsync_v2, COPY, (const CUDA_MEMCPY3D *copy, CUstream stream), (copy, stream))      \
    X(cuMemcpy3DAsync_v2_ptsz, COPY, (const CUDA_MEMCPY3D *copy, CUstream stream), (copy, stream)) \
    X(cuMemcpy2DUnaligned_v2, COPY, (const CUDA_MEMCPY2D *copy), (copy))                           \
    X(cuMemcpy2DUnaligned_v2_ptds, COPY, (const CUDA_MEMCPY2D *copy), (copy))                      \
    X(cuMemcpyBatchAsync, HOST_WRITER, (CUdeviceptr *to, CUdeviceptr *from, size_t *sizes,         \
      size_t count, void *attributes, size_t *indices, size_t attribute_count, size_t *failed,     \
      CUstream stream),                                                                            \
      (to, from, sizes, count, attributes, indices, attribute_count, failed, stream))              \
    X(cuMemcpyBatchAsync_ptsz, HOST_WRITER, (CUdeviceptr *to, CUdeviceptr *from, size_t *sizes,    \
      size_t count, void *attributes, size_t *indices, size_t attribute_count, size_t *failed,     \
      CUstream stream),                                                                            \
      (to, from, sizes, count, attributes, indices, attribute_count, failed, stream))              \
    X(cuMemcpyBatchAsync_v2, HOST_WRITER, (CUdeviceptr *to, CUdeviceptr *from, size_t *sizes,      \
      size_t count, void *attributes, size_t *indices, size_t attribute_count, CUstream stream),   \
      (to, from, sizes, count, attributes, indices, attribute_count, stream))                      \
    X(cuMemcpyBatchAsync_v2_ptsz, HOST_WRITER, (CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, \
      size_t count, void *attributes, size_t *indices, size_t attribute_count, CUstream stream),   \
      (to, from, sizes, count, attributes, indices, attribute_count, stream))                      \
    X(cuMemcpy3DBatchAsync, HOST_WRITER, (size_t count, void *copies, size_t *failed,              \
      unsigned long long flags, CUstream stream), (count, copies, failed, flags, stream))          \
    X(cuMemcpy3DBatchAsync_ptsz, HOST_WRITER, (size_t count, void *copies, size_t *failed,         \
      unsigned long long flags, CUstream stream), (count, copies, failed, flags, stream))          \
    X(cuMemcpy3DBatchAsync_v2, HOST_WRITER, (size_t count, void *copies, unsigned long long flags, \
      CUstream stream), (count, copies, flags, stream))                                            \
    X(cuMemcpy3DBatchAsync_v2_ptsz, HOST_WRITER, (size_t count, void *copies,                      \
      unsigned long long flags, CUstream stream), (count, copies, flags, stream))                  \
    X(cuMemcpyWithAttributesAsync, HOST_WRITER, (CUdeviceptr to, CUdeviceptr from, size_t bytes,   \
      void *attributes, CUstream stream), (to, from, bytes, attributes, stream))                   \
    X(cuMemcpyWithAttributesAsync_ptsz, HOST_WRITER, (CUdeviceptr to, CUdeviceptr from,            \
      size_t bytes, void *attributes, CUstream stream), (to, from, bytes, attributes, stream))     \
    X(cuMemcpy3DWithAttributesAsync, HOST_WRITER, (void *copy, unsigned long long flags,           \
      CUstream stream), (copy, flags, stream))                                                     \
    X(cuMemcpy3DWithAttributesAsync_ptsz, HOST_WRITER, (void *copy, unsigned long long flags,      \
      CUstream stream), (copy, flags, stream))                                                     \
    X(cuFabricCpyBatchAsync, HOST_WRITER, (size_t count, void *copies, unsigned long long flags,   \
      CUstream stream), (count, copies, flags, stream))                                            \
    X(cuFabricCpyBatchAsync_ptsz, HOST_WRITER, (size_t count, void *copies,                        \
      unsigned long long flags, CUstream stream), (count, copies, flags, stream))                  \
    X(cuMemsetD8_v2, WRITE, (CUdeviceptr to, unsigned char value, size_t count), (to, value,       \
      count))                                                                                      \
    X(cuMemsetD8_v2_ptds, WRITE, (CUdeviceptr to, unsigned char value, size_t count), (to, value,  \
      count))                                                                                      \
    X(cuMemsetD8Async, WRITE, (CUdeviceptr to, unsigned char value, size_t count, CUstream         \
      stream), (to, value, count, stream))                                                         \
    X(cuMemsetD8Async_ptsz, WRITE, (CUdeviceptr to, unsigned char value, size_t count, CUstream    \
      stream), (to, value, count, stream))                                                         \
    X(cuMemsetD2D8_v2, WRITE, (CUdeviceptr to, size_t pitch, unsigned char value, size_t width,    \
      size_t height), (to, pitch, value, width, height))                                           \
    X(cuMemsetD2D8_v2_ptds, WRITE, (CUdeviceptr to, size_t pitch, unsigned char value, size_t      \
      width, size_t height), (to, pitch, value, width, height))                                    \
    X(cuMemsetD2D8Async, WRITE, (CUdeviceptr to, size_t pitch, unsigned char value, size_t width,  \
      size_t height, CUstream stream), (to, pitch, value, width, height, stream))                  \
    X(cuMemsetD2D8Async_ptsz, WRITE, (CUdeviceptr to, size_t pitch, unsigned char value, size_t    \
      width, size_t height, CUstream stream), (to, pitch, value, width, height, stream))           \
    X(cuMemsetD16_v2, WRITE, (CUdeviceptr to, unsigned short value, size_t count), (to, value,     \
      count))                                                                                      \
    X(cuMemsetD16_v2_ptds, WRITE, (CUdeviceptr to, unsigned short value, size_t count), (to,       \
      value, count))                                                                               \
    X(cuMemsetD16Async, WRITE, (CUdeviceptr to, unsigned short value, size_t count, CUstream       \
      stream), (to, value, count, stream))                                                         \
    X(cuMemsetD16Async_ptsz, WRITE, (CUdeviceptr to, unsigned short value, size_t count, CUstream  \
      stream), (to, value, count, stream))                                                         \
    X(cuMemsetD2D16_v2, WRITE, (CUdeviceptr to, size_t pitch, unsigned short value, size_t width,  \
      size_t height), (to, pitch, value, width, height))                                           \
    X(cuMemsetD2D16_v2_ptds, WRITE, (CUdeviceptr to, size_t pitch, unsigned short value, size_t    \
      width, size_t height), (to, pitch, value, width, height))                                    \
    X(cuMemsetD2D16Async, WRITE, (CUdeviceptr to, size_t pitch, unsigned short value, size_t       \
      width, size_t height, CUstream stream), (to, pitch, value, width, height, stream))           \
    X(cuMemsetD2D16Async_ptsz, WRITE, (CUdeviceptr to, size_t pitch, unsigned short value, size_t  \
      width, size_t height, CUstream stream), (to, pitch, value, width, height, stream))           \
    X(cuMemsetD32_v2, WRITE, (CUdeviceptr to, unsigned value, size_t count), (to, value, count))   \
    X(cuMemsetD32_v2_ptds, WRITE, (CUdeviceptr to, unsigned value, size_t count), (to, value,      \
      count))                                                                                      \
    X(cuMemsetD32Async, WRITE, (CUdeviceptr to, unsigned value, size_t count, CUstream stream),    \
      (to, value, count, stream))                                                                  \
    X(cuMemsetD32Async_ptsz, WRITE, (CUdeviceptr to, unsigned value, size_t count, CUstream        \
      stream), (to, value, count, stream))                                                         \
    X(cuMemsetD2D32_v2, WRITE, (CUdeviceptr to, size_t pitch, unsigned value, size_t width, size_t \
      height), (to, pitch, value, width, height))                                                  \
    X(cuMemsetD2D32_v2_ptds, WRITE, (CUdeviceptr to, size_t pitch, unsigned value, size_t width,   \
      size_t height), (to, pitch, value, width, height))                                           \
    X(cuMemsetD2D32Async, WRITE, (CUdeviceptr to, size_t pitch, unsigned value, size_t width,      \
      size_t height, CUstream stream), (to, pitch, value, width, height, stream))                  \
    X(cuMemsetD2D32Async_ptsz, WRITE, (CUdeviceptr to, size_t pitch, unsigned value, size_t width, \
      size_t height, CUstream stream), (to, pitch, value, width, height, stream))                  \
    X(cuMemcpyDtoD_v2, WRITE, (CUdeviceptr to, CUdeviceptr from, size_t bytes), (to, from, bytes)) \
    X(cuMemcpyDtoD_v2_ptds, WRITE, (CUdeviceptr to, CUdeviceptr from, size_t bytes), (to, from,    \
      bytes))                                                                                      \
    X(cuMemcpyDtoDAsync_v2, WRITE, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream       \
      stream), (to, from, bytes, stream))                                                          \
    X(cuMemcpyDtoDAsync_v2_ptsz, WRITE, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream  \
      stream), (to, from, bytes, stream))                                                          \
    X(cuMemcpyPeer, WRITE, (CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext      \
      from_context, size_t bytes), (to, to_context, from, from_context, bytes))                    \
    X(cuMemcpyPeer_ptds, WRITE, (CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext \
      from_context, size_t bytes), (to, to_context, from, from_context, bytes))                    \
    X(cuMemcpyPeerAsync, WRITE, (CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext \
      from_context, size_t bytes, CUstream stream), (to, to_context, from, from_context, bytes,    \
      stream))                                                                                     \
    X(cuMemcpyPeerAsync_ptsz, WRITE, (CUdeviceptr to, CUcontext to_context, CUdeviceptr from,      \
      CUcontext from_context, size_t bytes, CUstream stream), (to, to_context, from, from_context, \
      bytes, stream))                                                                              \
    X(cuMemcpy3DPeer, WRITE, (const void *copy), (copy))                                           \
    X(cuMemcpy3DPeer_ptds, WRITE, (const void *copy), (copy))                                      \
    X(cuMemcpy3DPeerAsync, WRITE, (const void *copy, CUstream stream), (copy, stream))             \
    X(cuMemcpy3DPeerAsync_ptsz, WRITE, (const void *copy, CUstream stream), (copy, stream))        \
    X(cuMemcpyAtoD_v2, WRITE, (CUdeviceptr to, void *array, size_t offset, size_t bytes), (to,     \
      array, offset, bytes))                                                                       \
    X(cuMemcpyAtoD_v2_ptds, WRITE, (CUdeviceptr to, void *array, size_t offset, size_t bytes),     \
      (to, array, offset, bytes))                                                                  \
    X(cuMemcpyAtoH_v2, WRITE, (void *to, void *array, size_t offset, size_t bytes), (to, array,    \
      offset, bytes))                                                                              \
    X(cuMemcpyAtoH_v2_ptds, WRITE, (void *to, void *array, size_t offset, size_t bytes), (to,      \
      array, offset, bytes))                                                                       \
    X(cuMemcpyAtoHAsync_v2, WRITE, (void *to, void *array, size_t offset, size_t bytes, CUstream   \
      stream), (to, array, offset, bytes, stream))                                                 \
    X(cuMemcpyAtoHAsync_v2_ptsz, WRITE, (void *to, void *array, size_t offset, size_t bytes,       \
      CUstream stream), (to, array, offset, bytes, stream))                                        \
    X(cuStreamWriteValue32, WRITE, (CUstream stream, CUdeviceptr to, uint32_t value, unsigned      \
      flags), (stream, to, value, flags))                                                          \
    X(cuStreamWriteValue32_ptsz, WRITE, (CUstream stream, CUdeviceptr to, uint32_t value, unsigned \
      flags), (stream, to, value, flags))                                                          \
    X(cuStreamWriteValue32_v2, WRITE, (CUstream stream, CUdeviceptr to, uint32_t value, unsigned   \
      flags), (stream, to, value, flags))                                                          \
    X(cuStreamWriteValue32_v2_ptsz, WRITE, (CUstream stream, CUdeviceptr to, uint32_t value,       \
      unsigned flags), (stream, to, value, flags))                                                 \
    X(cuStreamWriteValue64, WRITE, (CUstream stream, CUdeviceptr to, uint64_t value, unsigned      \
      flags), (stream, to, value, flags))                                                          \
    X(cuStreamWriteValue64_ptsz, WRITE, (CUstream stream, CUdeviceptr to, uint64_t value, unsigned \
      flags), (stream, to, value, flags))                                                          \
    X(cuStreamWriteValue64_v2, WRITE, (CUstream stream, CUdeviceptr to, uint64_t value, unsigned   \
      flags), (stream, to, value, flags))                                                          \
    X(cuStreamWriteValue64_v2_ptsz, WRITE, (CUstream stream, CUdeviceptr to, uint64_t value,       \
      unsigned flags), (stream, to, value, flags))                                                 \
    X(cuMemBatchDecompressAsync, WRITE, (void *items, size_t count, unsigned flags, size_t         \
      *failed, CUstream stream), (items, count, flags, failed, stream))                            \
    X(cuMemBatchDecompressAsync_ptsz, WRITE, (void *items, size_t count, unsigned flags, size_t    \
      *failed, CUstream stream), (items, count, flags, failed, stream))                            \
    X(cuLaunch, WRITE, (CUfunction function), (function))                                          \
    X(cuLaunchGrid, WRITE, (CUfunction function, int width, int height), (function, width,         \
      height))                                                                                     \
    X(cuLaunchGridAsync, WRITE, (CUfunction function, int width, int height, CUstream stream),     \
      (function, width, height, stream))                                                           \
    X(cuLaunchCooperativeKernelMultiDevice, WRITE, (void *launches, unsigned count, unsigned       \
      flags), (launches, count, flags))                                                            \
    X(cuMemGetInfo_v2, CUSTOM, (size_t *available, size_t *total), (available, total))             \
    X(cuMemAlloc_v2, CUSTOM, (CUdeviceptr *address, size_t bytes), (address, bytes))               \
    X(cuMemAllocPitch_v2, CUSTOM, (CUdeviceptr *address, size_t *pitch, size_t width,              \
      size_t height, unsigned element), (address, pitch, width, height, element))                  \
    X(cuMemAllocManaged, ALLOC_MANAGED, (CUdeviceptr *address, size_t bytes, unsigned flags),      \
      (address, bytes, flags))                                                                     \
    X(cuMemFree_v2, CUSTOM, (CUdeviceptr address), (address))                                      \
    X(cuMemAllocAsync, ALLOC_ASYNC, (CUdeviceptr *address, size_t bytes, CUstream stream),         \
      (address, bytes, stream))                                                                    \
    X(cuMemAllocAsync_ptsz, ALLOC_ASYNC, (CUdeviceptr *address, size_t bytes, CUstream stream),    \
      (address, bytes, stream))                                                                    \
    X(cuMemAllocFromPoolAsync, ALLOC_ASYNC, (CUdeviceptr *address, size_t bytes,                   \
      CUmemoryPool pool, CUstream stream), (address, bytes, pool, stream))                         \
    X(cuMemAllocFromPoolAsync_ptsz, ALLOC_ASYNC, (CUdeviceptr *address, size_t bytes,              \
      CUmemoryPool pool, CUstream stream), (address, bytes, pool, stream))                         \
    X(cuMemFreeAsync, FREE_ASYNC, (CUdeviceptr address, CUstream stream), (address, stream))       \
    X(cuMemFreeAsync_ptsz, FREE_ASYNC, (CUdeviceptr address, CUstream stream), (address, stream))  \
    X(cuMemCreate, CUSTOM, (CUmemGenericAllocationHandle *handle, size_t bytes,                    \
      const CUmemAllocationProp *properties, unsigned long long flags),                            \
      (handle, bytes, properties, flags))                                                          \
    X(cuMemRelease, CUSTOM, (CUmemGenericAllocationHandle handle), (handle))                       \
    X(cuMemPoolCreate, CUSTOM, (CUmemoryPool *pool, const CUmemPoolProps *properties), (pool,      \
      properties))                                                                                 \
    X(cuMemGetDefaultMemPool, FIND_POOL, (CUmemoryPool *pool, CUmemLocation *location,             \
      unsigned type), (pool, location, type))                                                      \
    X(cuMemGetMemPool, FIND_POOL, (CUmemoryPool *pool, CUmemLocation *location, unsigned type),    \
      (pool, location, type))                                                                      \
    X(cuMemImportFromShareableHandle, SIGNAL_MEMORY, (CUmemGenericAllocationHandle *handle,        \
      void *shared, unsigned type), (handle, shared, type))                                        \
    X(cuMemPoolImportFromShareableHandle, SIGNAL_MEMORY, (CUmemoryPool *pool, void *shared,        \
      unsigned type, unsigned long long flags), (pool, shared, type, flags))                       \
    X(cuLibraryGetManaged, SIGNAL_MEMORY, (CUdeviceptr *address, size_t *bytes, void *library,     \
      const char *name), (address, bytes, library, name))                                          \
    X(cuArrayCreate_v2, ALLOC_ARRAY, (CUarray *array, const void *descriptor),                     \
      (array, descriptor))                                                                         \
    X(cuArray3DCreate_v2, ALLOC_ARRAY, (CUarray *array, const void *descriptor),                   \
      (array, descriptor))                                                                         \
    X(cuMipmappedArrayCreate, ALLOC_ARRAY, (void *array, const void *descriptor, unsigned levels), \
      (array, descriptor, levels))                                                                 \
    X(cuMemAllocHost_v2, ALLOC_PINNED, (void **address, size_t bytes), (address, bytes))           \
    X(cuMemHostAlloc, ALLOC_PINNED, (void **address, size_t bytes, unsigned flags),                \
      (address, bytes, flags))                                                                     \
    X(cuMemFreeHost, UNPIN, (void *address), (address))                                            \
    X(cuMemHostRegister, PIN, (void *address, size_t bytes, unsigned flags), (address, bytes,      \
      flags))                                                                                      \
    X(cuMemHostRegister_v2, PIN, (void *address, size_t bytes, unsigned flags), (address, bytes,   \
      flags))                                                                                      \
    X(cuMemHostUnregister, UNPIN, (void *address), (address))                                      \
    X(cuIpcGetMemHandle, SHARE_MEMORY, (CUipcMemHandle *handle, CUdeviceptr address),              \
      (handle, address))                                                                           \
    X(cuIpcOpenMemHandle, IMPORT_MEMORY, (CUdeviceptr *address, CUipcMemHandle handle,             \
      unsigned flags), (address, handle, flags))                                                   \
    X(cuIpcOpenMemHandle_v2, IMPORT_MEMORY, (CUdeviceptr *address, CUipcMemHandle handle,          \
      unsigned flags), (address, handle, flags))                                                   \
    X(cuIpcCloseMemHandle, CUSTOM, (CUdeviceptr address), (address))                               \
    X(cuMemGetHandleForAddressRange, SHARE_MEMORY, (void *handle, CUdeviceptr address,             \
      size_t bytes, unsigned type, unsigned long long flags),                                      \
      (handle, address, bytes, type, flags))                                                       \
    X(cuPointerSetAttribute, SHARE_MEMORY, (const void *value, unsigned attribute,                 \
      CUdeviceptr address), (value, attribute, address))                                           \
    X(cuLogicalEndpointBindAddr, SHARE_MEMORY, (uint32_t endpoint, CUdevice device,                \
      uint64_t offset, void *address, uint64_t bytes, unsigned long long flags), (endpoint,        \
      device, offset, address, bytes, flags))                                                      \
    X(cuLaunchKernel, LAUNCH, (CUfunction function, unsigned grid_x, unsigned grid_y,              \
      unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,      \
      CUstream stream, void **arguments, void **extra), (function, grid_x, grid_y, grid_z,         \
      block_x, block_y, block_z, shared, stream, arguments, extra))                                \
    X(cuLaunchKernel_ptsz, LAUNCH, (CUfunction function, unsigned grid_x, unsigned grid_y,         \
      unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,      \
      CUstream stream, void **arguments, void **extra), (function, grid_x, grid_y, grid_z,         \
      block_x, block_y, block_z, shared, stream, arguments, extra))                                \
    X(cuLaunchCooperativeKernel, LAUNCH, (CUfunction function, unsigned grid_x, unsigned grid_y,   \
      unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,      \
      CUstream stream, void **arguments),                                                          \
      (function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream, arguments))    \
    X(cuLaunchCooperativeKernel_ptsz, LAUNCH, (CUfunction function, unsigned grid_x,               \
      unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,      \
      unsigned shared, CUstream stream, void **arguments),                                         \
      (function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream, arguments))    \
    X(cuLaunchKernelEx, LAUNCH_EX, (const CUlaunchConfig *config, CUfunction function,             \
      void **arguments, void **extra), (config, function, arguments, extra))                       \
    X(cuLaunchKernelEx_ptsz, LAUNCH_EX, (const CUlaunchConfig *config, CUfunction function,        \
      void **arguments, void **extra), (config, function, arguments, extra))                       \
    X(cuGraphLaunch, LAUNCH_GRAPH, (CUgraphExec graph, CUstream stream), (graph, stream))          \
    X(cuGraphLaunch_ptsz, LAUNCH_GRAPH, (CUgraphExec graph, CUstream stream), (graph, stream))     \
    X(cuLaunchHostFunc, HOST_WRITER, (CUstream stream, CUhostFn function, void *data),             \
      (stream, function, data))                                                                    \
    X(cuLaunchHostFunc_ptsz, HOST_WRITER, (CUstream stream, CUhostFn function, void *data),        \
      (stream, function, data))                                                                    \
    X(cuLaunchHostFunc_v2, HOST_WRITER, (CUstream stream, CUhostFn function, void *data,           \
      unsigned mode), (stream, function, data, mode))                                              \
    X(cuLaunchHostFunc_v2_ptsz, HOST_WRITER, (CUstream stream, CUhostFn function, void *data,      \
      unsigned mode), (stream, function, data, mode))                                              \
    X(cuStreamAddCallback, HOST_WRITER, (CUstream stream, CUstreamCallback callback, void *data,   \
      unsigned flags), (stream, callback, data, flags))                                            \
    X(cuStreamAddCallback_ptsz, HOST_WRITER, (CUstream stream, CUstreamCallback callback,          \
      void *data, unsigned flags), (stream, callback, data, flags))                                \
    X(cuStreamWaitValue32, HOST_WRITER, (CUstream stream, CUdeviceptr address, uint32_t value,     \
      unsigned flags), (stream, address, value, flags))                                            \
    X(cuStreamWaitValue32_ptsz, HOST_WRITER, (CUstream stream, CUdeviceptr address,                \
      uint32_t value, unsigned flags), (stream, address, value, flags))                            \
    X(cuStreamWaitValue64, HOST_WRITER, (CUstream stream, CUdeviceptr address, uint64_t value,     \
      unsigned flags), (stream, address, value, flags))                                            \
    X(cuStreamWaitValue64_ptsz, HOST_WRITER, (CUstream stream, CUdeviceptr address,                \
      uint64_t value, unsigned flags), (stream, address, value, flags))                            \
    X(cuStreamBatchMemOp, HOST_WRITER, (CUstream stream, unsigned count, void *operations,         \
      unsigned flags), (stream, count, operations, flags))                                         \
    X(cuStreamBatchMemOp_ptsz, HOST_WRITER, (CUstream stream, unsigned count, void *operations,    \
      unsigned flags), (stream, count, operations, flags))                                         \
    X(cuStreamWaitValue32_v2, HOST_WRITER, (CUstream stream, CUdeviceptr address, uint32_t value,  \
      unsigned flags), (stream, address, value, flags))                                            \
    X(cuStreamWaitValue32_v2_ptsz, HOST_WRITER, (CUstream stream, CUdeviceptr address,             \
      uint32_t value, unsigned flags), (stream, address, value, flags))                            \
    X(cuStreamWaitValue64_v2, HOST_WRITER, (CUstream stream, CUdeviceptr address, uint64_t value,  \
      unsigned flags), (stream, address, value, flags))                                            \
    X(cuStreamWaitValue64_v2_ptsz, HOST_WRITER, (CUstream stream, CUdeviceptr address,             \
      uint64_t value, unsigned flags), (stream, address, value, flags))                            \
    X(cuStreamBatchMemOp_v2, HOST_WRITER, (CUstream stream, unsigned count, void *operations,      \
      unsigned flags), (stream, count, operations, flags))                                         \
    X(cuStreamBatchMemOp_v2_ptsz, HOST_WRITER, (CUstream stream, unsigned count, void *operations, \
      unsigned flags), (stream, count, operations, flags))                                         \
    X(cuWaitExternalSemaphoresAsync, HOST_WRITER, (const void *semaphores, const void *parameters, \
      unsigned count, CUstream stream), (semaphores, parameters, count, stream))                   \
    X(cuWaitExternalSemaphoresAsync_ptsz, HOST_WRITER, (const void *semaphores,                    \
      const void *parameters, unsigned count, CUstream stream),                                    \
      (semaphores, parameters, count, stream))                                                     \
    X(cuStreamWaitEvent, WAIT_EVENT, (CUstream stream, CUevent event, unsigned flags),             \
      (stream, event, flags))                                                                      \
    X(cuStreamWaitEvent_ptsz, WAIT_EVENT, (CUstream stream, CUevent event, unsigned flags),        \
      (stream, event, flags))                                                                      \
    X(cuCtxWaitEvent, CONTEXT_WAIT, (CUcontext context, CUevent event), (context, event))          \
    X(cuGreenCtxWaitEvent, CONTEXT_WAIT, (CUgreenCtx green, CUevent event), (green, event))        \
    X(cuIpcOpenEventHandle, SHARE_EVENT, (CUevent *event, CUipcEventHandle handle),                \
      (event, handle))                                                                             \
    X(cuIpcGetEventHandle, SHARE_EVENT, (CUipcEventHandle *handle, CUevent event),                 \
      (handle, event))                                                                             \
    X(cuStreamSynchronize, SYNC, (CUstream stream), (stream))                                      \
    X(cuStreamSynchronize_ptsz, SYNC, (CUstream stream), (stream))                                 \
    X(cuEventSynchronize, SYNC, (CUevent event), (event))                                          \
    X(cuCtxSynchronize, SYNC, (void), ())                                                          \
    X(cuCtxSynchronize_v2, SYNC, (CUcontext context), (context))                                   \
    X(cuStreamDestroy, DESTROY_STREAM, (CUstream stream), (stream))                                \
    X(cuStreamDestroy_v2, DESTROY_STREAM, (CUstream stream), (stream))                             \
    X(cuStreamBeginCapture, BEGIN_CAPTURE, (CUstream stream), (stream))                            \
    X(cuStreamBeginCapture_ptsz, BEGIN_CAPTURE, (CUstream stream), (stream))                       \
    X(cuStreamBeginCapture_v2, BEGIN_CAPTURE, (CUstream stream, unsigned mode), (stream, mode))    \
    X(cuStreamBeginCapture_v2_ptsz, BEGIN_CAPTURE, (CUstream stream, unsigned mode),               \
      (stream, mode))                                                                              \
    X(cuStreamBeginCaptureToGraph, BEGIN_CAPTURE, (CUstream stream, CUgraph graph,                 \
      const CUgraphNode *dependencies, const void *edges, size_t count, unsigned mode),            \
      (stream, graph, dependencies, edges, count, mode))                                           \
    X(cuStreamBeginCaptureToGraph_ptsz, BEGIN_CAPTURE, (CUstream stream, CUgraph graph,            \
      const CUgraphNode *dependencies, const void *edges, size_t count, unsigned mode),            \
      (stream, graph, dependencies, edges, count, mode))                                           \
    X(cuStreamBeginRecaptureToGraph, BEGIN_CAPTURE, (CUstream stream, unsigned mode,               \
      CUgraph graph, void *callback, void *data), (stream, mode, graph, callback, data))           \
    X(cuStreamBeginRecaptureToGraph_ptsz, BEGIN_CAPTURE, (CUstream stream, unsigned mode,          \
      CUgraph graph, void *callback, void *data), (stream, mode, graph, callback, data))           \
    X(cuStreamBeginCaptureToCig, BEGIN_CAPTURE, (CUstream stream, void *parameters), (stream,      \
      parameters))                                                                                 \
    X(cuStreamBeginCaptureToCig_ptsz, BEGIN_CAPTURE, (CUstream stream, void *parameters), (stream, \
      parameters))                                                                                 \
    X(cuStreamEndCaptureToCig, END_CAPTURE, (CUstream stream), (stream))                           \
    X(cuStreamEndCaptureToCig_ptsz, END_CAPTURE, (CUstream stream), (stream))                      \
    X(cuStreamEndCapture, END_CAPTURE, (CUstream stream, CUgraph *graph), (stream, graph))         \
    X(cuStreamEndCapture_ptsz, END_CAPTURE, (CUstream stream, CUgraph *graph), (stream, graph))

/* X(symbol, parameters): the functions that feedshim calls but does not intercept. */
#define DRIVER_CALLED_FUNCTIONS(X)                                                                 \
    X(cuDriverGetVersion, (int *version))                                                          \
    X(cuDeviceGetCount, (int *count))                                                              \
    X(cuDeviceGetName, (char *name, int length, CUdevice device))                                  \
    X(cuDeviceGetPCIBusId, (char *id, int length, CUdevice device))                                \
    X(cuDeviceGetUuid, (void *uuid, CUdevice device))                                              \
    X(cuDeviceGetAttribute, (int *value, unsigned attribute, CUdevice device))                     \
    X(cuDeviceTotalMem_v2, (size_t *bytes, CUdevice device))                                       \
    X(cuDevicePrimaryCtxGetState, (CUdevice device, unsigned *flags, int *active))                 \
    X(cuCtxGetCurrent, (CUcontext *context))                                                       \
    X(cuCtxSetCurrent, (CUcontext context))                                                        \
    X(cuCtxPushCurrent_v2, (CUcontext context))                                                    \
    X(cuCtxPopCurrent_v2, (CUcontext *context))                                                    \
    X(cuCtxGetDevice, (CUdevice *device))                                                          \
    X(cuCtxGetDevice_v2, (CUdevice *device, CUcontext context))                                    \
    X(cuCtxRecordEvent, (CUcontext context, CUevent event))                                        \
    X(cuCtxGetId, (CUcontext context, unsigned long long *id))                                     \
    X(cuPointerGetAttributes, (unsigned count, unsigned *attributes, void **values,                \
      CUdeviceptr address))                                                                        \
    X(cuMemGetAddressRange_v2, (CUdeviceptr *base, size_t *bytes, CUdeviceptr address))            \
    X(cuMemGetAccess, (unsigned long long *flags, const CUmemLocation *location,                   \
      CUdeviceptr address))                                                                        \
    X(cuMemPoolDestroy, (CUmemoryPool pool))                                                       \
    X(cuMemPoolTrimTo, (CUmemoryPool pool, size_t keep))                                           \
    X(cuStreamCreate, (CUstream *stream, unsigned flags))                                          \
    X(cuStreamQuery, (CUstream stream))                                                            \
    X(cuStreamGetFlags, (CUstream stream, unsigned *flags))                                        \
    X(cuStreamGetCtx, (CUstream stream, CUcontext *context))                                       \
    X(cuStreamIsCapturing, (CUstream stream, unsigned *status))                                    \
    X(cuThreadExchangeStreamCaptureMode, (unsigned *mode))                                         \
    X(cuEventCreate, (CUevent *event, unsigned flags))                                             \
    X(cuEventRecord, (CUevent event, CUstream stream))                                             \
    X(cuEventQuery, (CUevent event))                                                               \
    X(cuEventElapsedTime, (float *milliseconds, CUevent start, CUevent end))                       \
    X(cuEventDestroy_v2, (CUevent event))

// clang-format on

#endif
