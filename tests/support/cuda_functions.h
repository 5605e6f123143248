/* The driver entries that test programs use. */
#ifndef FEEDSHIM_SUPPORT_CUDA_FUNCTIONS_H
#define FEEDSHIM_SUPPORT_CUDA_FUNCTIONS_H

// clang-format off

/* X(name without "cu", the version that fixes its ABI, parameters) */
#define CUDA_FUNCTIONS(X)                                                                          \
    X(Init, 2000, (unsigned flags))                                                                \
    X(DriverGetVersion, 2020, (int *version))                                                      \
    X(GetErrorName, 6000, (CUresult error, const char **name))                                     \
    X(DeviceGet, 2000, (CUdevice *device, int ordinal))                                            \
    X(DeviceGetCount, 2000, (int *count))                                                          \
    X(DeviceGetName, 2000, (char *name, int length, CUdevice device))                              \
    X(DeviceGetAttribute, 2000, (int *value, unsigned attribute, CUdevice device))                 \
    X(DeviceTotalMem, 3020, (size_t *bytes, CUdevice device))                                      \
    X(DevicePrimaryCtxRetain, 7000, (CUcontext *context, CUdevice device))                         \
    X(DevicePrimaryCtxRelease, 7000, (CUdevice device))                                            \
    X(DevicePrimaryCtxReset, 7000, (CUdevice device))                                              \
    X(DevicePrimaryCtxGetState, 7000, (CUdevice device, unsigned *flags, int *active))             \
    X(CtxCreate, 3020, (CUcontext *context, unsigned flags, CUdevice device))                      \
    X(CtxDestroy, 4000, (CUcontext context))                                                       \
    X(CtxGetCurrent, 4000, (CUcontext *context))                                                   \
    X(CtxSetCurrent, 4000, (CUcontext context))                                                    \
    X(CtxPushCurrent, 4000, (CUcontext context))                                                   \
    X(CtxPopCurrent, 4000, (CUcontext *context))                                                   \
    X(CtxGetDevice, 2000, (CUdevice *device))                                                      \
    X(CtxSynchronize, 2000, (void))                                                                \
    X(CtxEnablePeerAccess, 4000, (CUcontext peer, unsigned flags))                                 \
    X(ModuleLoadData, 2000, (CUmodule *module, const void *image))                                 \
    X(ModuleUnload, 2000, (CUmodule module))                                                       \
    X(ModuleGetFunction, 2000, (CUfunction *function, CUmodule module, const char *name))          \
    X(ModuleGetGlobal, 3020, (CUdeviceptr *address, size_t *bytes, CUmodule module,                \
      const char *name))                                                                           \
    X(MemGetInfo, 3020, (size_t *available, size_t *total))                                        \
    X(MemAlloc, 3020, (CUdeviceptr *address, size_t bytes))                                        \
    X(MemAllocPitch, 3020, (CUdeviceptr *address, size_t *pitch, size_t width, size_t height,      \
      unsigned element_bytes))                                                                     \
    X(MemAllocManaged, 6000, (CUdeviceptr *address, size_t bytes, unsigned flags))                 \
    X(MemFree, 3020, (CUdeviceptr address))                                                        \
    X(MemGetAddressRange, 3020, (CUdeviceptr *base, size_t *bytes, CUdeviceptr address))           \
    X(MemAllocAsync, 11020, (CUdeviceptr *address, size_t bytes, CUstream stream))                 \
    X(MemAllocFromPoolAsync, 11020, (CUdeviceptr *address, size_t bytes, CUmemoryPool pool,        \
      CUstream stream))                                                                            \
    X(MemFreeAsync, 11020, (CUdeviceptr address, CUstream stream))                                 \
    X(MemPoolCreate, 11020, (CUmemoryPool *pool, const CUmemPoolProps *properties))                \
    X(MemPoolDestroy, 11020, (CUmemoryPool pool))                                                  \
    X(MemAllocHost, 3020, (void **host, size_t bytes))                                             \
    X(MemHostAlloc, 2020, (void **host, size_t bytes, unsigned flags))                             \
    X(MemFreeHost, 2000, (void *host))                                                             \
    X(MemHostRegister, 6050, (void *host, size_t bytes, unsigned flags))                           \
    X(MemHostUnregister, 4000, (void *host))                                                       \
    X(MemHostGetDevicePointer, 3020, (CUdeviceptr *address, void *host, unsigned flags))           \
    X(MemGetAllocationGranularity, 10020, (size_t *bytes,                                          \
      const struct vmm_properties *properties, unsigned option))                                   \
    X(MemAddressReserve, 10020, (CUdeviceptr *address, size_t bytes, size_t alignment,             \
      CUdeviceptr hint, unsigned long long flags))                                                 \
    X(MemAddressFree, 10020, (CUdeviceptr address, size_t bytes))                                  \
    X(MemCreate, 10020, (CUmemGenericAllocationHandle *handle, size_t bytes,                       \
      const struct vmm_properties *properties, unsigned long long flags))                          \
    X(MemRelease, 10020, (CUmemGenericAllocationHandle handle))                                    \
    X(MemMap, 10020, (CUdeviceptr address, size_t bytes, size_t offset,                            \
      CUmemGenericAllocationHandle handle, unsigned long long flags))                              \
    X(MemUnmap, 10020, (CUdeviceptr address, size_t bytes))                                        \
    X(MemSetAccess, 10020, (CUdeviceptr address, size_t bytes, const struct vmm_access *access,    \
      size_t count))                                                                               \
    X(PointerGetAttribute, 4000, (void *value, unsigned attribute, CUdeviceptr address))           \
    X(PointerSetAttribute, 6000, (const void *value, unsigned attribute, CUdeviceptr address))     \
    X(IpcGetMemHandle, 4010, (CUipcMemHandle *handle, CUdeviceptr address))                        \
    X(IpcOpenMemHandle, 11000, (CUdeviceptr *address, CUipcMemHandle handle, unsigned flags))      \
    X(IpcCloseMemHandle, 4010, (CUdeviceptr address))                                              \
    X(IpcGetEventHandle, 4010, (CUipcEventHandle *handle, CUevent event))                          \
    X(IpcOpenEventHandle, 4010, (CUevent *event, CUipcEventHandle handle))                         \
    X(WaitExternalSemaphoresAsync, 10000, (const void *semaphores, const void *parameters,         \
      unsigned count, CUstream stream))                                                            \
    X(GreenCtxCreate, 12040, (CUgreenCtx *green, void *resources, CUdevice device,                 \
      unsigned flags))                                                                             \
    X(GreenCtxDestroy, 12040, (CUgreenCtx green))                                                  \
    X(Memcpy, 4000, (CUdeviceptr to, CUdeviceptr from, size_t bytes))                              \
    X(MemcpyAsync, 4000, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream))        \
    X(MemcpyHtoD, 3020, (CUdeviceptr to, const void *from, size_t bytes))                          \
    X(MemcpyHtoDAsync, 3020, (CUdeviceptr to, const void *from, size_t bytes, CUstream stream))    \
    X(MemcpyDtoH, 3020, (void *to, CUdeviceptr from, size_t bytes))                                \
    X(MemcpyDtoHAsync, 3020, (void *to, CUdeviceptr from, size_t bytes, CUstream stream))          \
    X(MemcpyDtoD, 3020, (CUdeviceptr to, CUdeviceptr from, size_t bytes))                          \
    X(MemcpyDtoDAsync, 3020, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream))    \
    X(Memcpy2D, 3020, (const CUDA_MEMCPY2D *copy))                                                 \
    X(Memcpy2DUnaligned, 3020, (const CUDA_MEMCPY2D *copy))                                        \
    X(Memcpy2DAsync, 3020, (const CUDA_MEMCPY2D *copy, CUstream stream))                           \
    X(Memcpy3D, 3020, (const CUDA_MEMCPY3D *copy))                                                 \
    X(Memcpy3DAsync, 3020, (const CUDA_MEMCPY3D *copy, CUstream stream))                           \
    X(MemsetD8, 3020, (CUdeviceptr to, unsigned char value, size_t bytes))                         \
    X(MemsetD8Async, 3020, (CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream))   \
    X(StreamCreate, 2000, (CUstream *stream, unsigned flags))                                      \
    X(StreamDestroy, 4000, (CUstream stream))                                                      \
    X(StreamQuery, 2000, (CUstream stream))                                                        \
    X(StreamSynchronize, 2000, (CUstream stream))                                                  \
    X(StreamWaitEvent, 3020, (CUstream stream, CUevent event, unsigned flags))                     \
    X(StreamAddCallback, 5000, (CUstream stream, CUstreamCallback callback, void *data,            \
      unsigned flags))                                                                             \
    X(StreamWaitValue32, 11070, (CUstream stream, CUdeviceptr address, uint32_t value,             \
      unsigned flags))                                                                             \
    X(StreamBeginCapture, 10010, (CUstream stream, unsigned mode))                                 \
    X(StreamEndCapture, 10000, (CUstream stream, CUgraph *graph))                                  \
    X(StreamIsCapturing, 10000, (CUstream stream, unsigned *status))                               \
    X(EventCreate, 2000, (CUevent *event, unsigned flags))                                         \
    X(EventDestroy, 4000, (CUevent event))                                                         \
    X(EventRecord, 2000, (CUevent event, CUstream stream))                                         \
    X(EventQuery, 2000, (CUevent event))                                                           \
    X(EventSynchronize, 2000, (CUevent event))                                                     \
    X(EventElapsedTime, 2000, (float *milliseconds, CUevent start, CUevent end))                   \
    X(GraphInstantiateWithFlags, 11040, (CUgraphExec *executable, CUgraph graph,                   \
      unsigned long long flags))                                                                   \
    X(GraphLaunch, 10000, (CUgraphExec executable, CUstream stream))                               \
    X(GraphExecDestroy, 10000, (CUgraphExec executable))                                           \
    X(GraphDestroy, 10000, (CUgraph graph))                                                        \
    X(LaunchHostFunc, 10000, (CUstream stream, CUhostFn function, void *data))                     \
    X(LaunchKernel, 4000, (CUfunction function, unsigned grid_x, unsigned grid_y,                  \
      unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,                       \
      unsigned shared_bytes, CUstream stream, void **parameters, void **extra))

// clang-format on

#endif
