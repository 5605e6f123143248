/* Copies and fills. */
#ifndef FEEDSHIM_TESTS_FAKECUDA_COPY_H
#define FEEDSHIM_TESTS_FAKECUDA_COPY_H

#include "call.h"

/* The stream is as stream.h describes; for a synchronous call it is the default stream. */
CUresult copy_3d(const CUDA_MEMCPY3D *copy, CUstream stream, bool async);
CUresult copy_2d(const CUDA_MEMCPY2D *copy, CUstream stream, bool async);
CUresult copy_upload(CUdeviceptr to, const void *from, size_t bytes, CUstream stream, bool async);
CUresult copy_download(void *to, CUdeviceptr from, size_t bytes, CUstream stream, bool async);
CUresult copy_on_device(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream,
                        bool async);
CUresult copy_inferred(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream, bool async);
CUresult copy_batch(const CUdeviceptr *to, const CUdeviceptr *from, const size_t *sizes,
                    size_t count, CUstream stream);
CUresult copy_fill(CUdeviceptr to, uint32_t value, size_t element_size, size_t count,
                   CUstream stream);

/* A copy's host address, for the filter. These need no lock. */
const void *copy_inferred_host(CUdeviceptr to, CUdeviceptr from);
const void *copy_2d_host(const CUDA_MEMCPY2D *copy);
const void *copy_3d_host(const CUDA_MEMCPY3D *copy);

#endif
