/* Host and device memory for the copies, and the check of what arrived. */
#ifndef FEEDSHIM_BENCH_BUFFERS_H
#define FEEDSHIM_BENCH_BUFFERS_H

#include "report/kinds.h"
#include "variants.h"

/* Rows are packed on the host and `device_pitch` apart on the device. */
struct shape {
    size_t width, height, device_pitch;
};

static inline struct shape shape_linear(size_t bytes)
{
    return (struct shape){bytes, 1, bytes};
}

static inline size_t shape_bytes(struct shape shape)
{
    return shape.width * shape.height;
}

/* Makes buffers for batches of up to `span` bytes, through the driver's own entries. */
void buffers_create(size_t span);

/* The part of the variant's ring that has lain unused the longest, so that no cache holds it. */
char *buffers_cold_host(enum variant variant, size_t bytes);

/* Device memory whose bytes differ from the host's, so that a copy that did not happen shows. */
CUdeviceptr buffers_device(enum direction direction, size_t bytes);

/* Issues one copy and returns when it is complete (with --blocking: when the call returns). */
void buffers_copy(const struct cuda_api *api, enum direction direction, char *host,
                  CUdeviceptr device, struct shape shape);

bool buffers_equal(const char *host, CUdeviceptr device, struct shape shape);

#endif
