#include "buffers.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "../../../tests/support/pattern.h"
#include "crowd.h"
#include "settings.h"

/* Above the last-level cache that one core can reach on current servers. */
#define MIN_RING (512 * MIB)
#define READBACK_BYTES (64 * MIB)
/* Each download batch starts at another offset, and so never finds its bytes already there. */
#define SHIFT_STEP ((size_t)256)
#define SHIFT_COUNT 4093

struct ring {
    char *base;
    size_t next;
};

static struct ring pageable, pinned;
static size_t ring_bytes;
static char *readback;
static CUdeviceptr device_source, device_target;

struct fill {
    char *host;
    uint64_t seed;
};

static bool fill_piece(const void *argument, size_t offset, size_t bytes)
{
    const struct fill *fill = argument;
    pattern_fill(fill->host + offset, bytes, fill->seed + offset / MIB);
    return true;
}

static void fill_host(char *host, size_t bytes)
{
    static uint64_t fills;
    crowd_split(fill_piece, &(struct fill){host, ++fills << 16}, bytes);
}

void buffers_create(size_t span)
{
    /* The fake driver's timings mean nothing, so its buffers need not be cold. */
    ring_bytes = span > MIN_RING || cuda_is_fake() ? span : MIN_RING;
    pageable.base = malloc(ring_bytes); /* from the C library, as a program's would be */
    if (!pageable.base)
        errx(1, "cannot allocate %zu MiB of host memory", ring_bytes / MIB);
    fill_host(pageable.base, ring_bytes);
    CUDA_CHECK(raw.MemHostAlloc((void **)&pinned.base, ring_bytes, 0));
    CUDA_CHECK(raw.MemHostAlloc((void **)&readback, READBACK_BYTES, 0));
    fill_host(pinned.base, ring_bytes);

    CUDA_CHECK(raw.MemAlloc(&device_target, span));
    CUDA_CHECK(raw.MemAlloc(&device_source, span + SHIFT_COUNT * SHIFT_STEP));
    CUDA_CHECK(raw.MemcpyHtoD(device_source, pinned.base, span));
    CUDA_CHECK(raw.MemcpyHtoD(device_source + span, pageable.base, SHIFT_COUNT * SHIFT_STEP));
}

char *buffers_cold_host(enum variant variant, size_t bytes)
{
    struct ring *ring = variant == VARIANT_PINNED ? &pinned : &pageable;
    if (ring->next + bytes > ring_bytes)
        ring->next = 0;
    char *host = ring->base + ring->next;
    ring->next += (bytes + 4095) & ~(size_t)4095;
    return host;
}

CUdeviceptr buffers_device(enum direction direction, size_t bytes)
{
    static size_t downloads;
    if (direction == DIRECTION_DOWNLOAD)
        return device_source + (downloads++ % SHIFT_COUNT + 1) * SHIFT_STEP;
    CUDA_CHECK(raw.MemsetD8(device_target, 0, bytes));
    CUDA_CHECK(raw.StreamSynchronize(NULL));
    return device_target;
}

static CUresult issue_pitched(const struct cuda_api *api, enum direction direction, char *host,
                              CUdeviceptr device, struct shape shape)
{
    bool upload = direction == DIRECTION_UPLOAD;
    CUDA_MEMCPY2D copy = {.WidthInBytes = shape.width, .Height = shape.height};
    if (upload) {
        copy.srcHost = host;
        copy.dstDevice = device;
    } else {
        copy.srcDevice = device;
        copy.dstHost = host;
    }
    copy.srcMemoryType = upload ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    copy.dstMemoryType = upload ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
    copy.srcPitch = upload ? shape.width : shape.device_pitch;
    copy.dstPitch = upload ? shape.device_pitch : shape.width;
    return settings.blocking ? api->Memcpy2D(&copy) : api->Memcpy2DAsync(&copy, NULL);
}

void buffers_copy(const struct cuda_api *api, enum direction direction, char *host,
                  CUdeviceptr device, struct shape shape)
{
    if (shape.height > 1)
        CUDA_CHECK(issue_pitched(api, direction, host, device, shape));
    else if (direction == DIRECTION_UPLOAD)
        CUDA_CHECK(settings.blocking ? api->MemcpyHtoD(device, host, shape.width)
                                     : api->MemcpyHtoDAsync(device, host, shape.width, NULL));
    else
        CUDA_CHECK(settings.blocking ? api->MemcpyDtoH(host, device, shape.width)
                                     : api->MemcpyDtoHAsync(host, device, shape.width, NULL));
    if (!settings.blocking)
        CUDA_CHECK(api->StreamSynchronize(NULL));
}

static bool piece_equals_readback(const void *host, size_t offset, size_t bytes)
{
    return memcmp((const char *)host + offset, readback + offset, bytes) == 0;
}

bool buffers_equal(const char *host, CUdeviceptr device, struct shape shape)
{
    /* A linear range is walked as rows of one byte. */
    bool linear = shape.height == 1;
    struct shape whole = linear ? (struct shape){1, shape.width, 1} : shape;
    size_t rows_at_once = READBACK_BYTES / whole.width;
    for (size_t row = 0; row < whole.height; row += rows_at_once) {
        struct shape part = whole;
        part.height = whole.height - row < rows_at_once ? whole.height - row : rows_at_once;
        buffers_copy(&raw, DIRECTION_DOWNLOAD, readback, device + row * whole.device_pitch,
                     linear ? shape_linear(part.height) : part);
        if (!crowd_split(piece_equals_readback, host + row * whole.width, shape_bytes(part)))
            return false;
    }
    return true;
}
