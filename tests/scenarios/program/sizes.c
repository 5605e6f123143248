/* Any size and alignment, from any number of threads. Run with pools of about 1 MiB. */
#include <stdlib.h>
#include <string.h>

#include "scenario.h"

#define MARGIN ((size_t)256)
#define MARGIN_BYTE 0xA5
#define THREADS 6
#define COPIES_PER_THREAD 8

/* One thread's buffers. */
struct lane {
    CUstream stream;
    char *host;
    char *pinned;
    CUdeviceptr device;
    unsigned seed;
    int failures;
};

struct shape {
    size_t bytes;
    size_t host_offset;   /* from the guard page, before the buffer or after it */
    size_t device_offset; /* below MARGIN */
    bool at_end;
    bool busy;
};

static struct lane lane_create(CUstream on, unsigned seed)
{
    return (struct lane){.stream = on,
                         .host = host_map(LARGE),
                         .pinned = cuda_pinned_alloc(LARGE + 3 * MARGIN),
                         .device = cuda_device_alloc(LARGE + 3 * MARGIN),
                         .seed = seed};
}

static bool is_margin(const char *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if ((unsigned char)bytes[i] != MARGIN_BYTE)
            return false;
    return true;
}

static size_t at_most_margin(size_t bytes)
{
    return bytes < MARGIN ? bytes : MARGIN;
}

static bool upload_is_exact(struct lane *lane, struct shape shape, char *host, CUdeviceptr device)
{
    size_t framed = shape.bytes + 2 * MARGIN;
    pattern_fill(host, shape.bytes, ++lane->seed);
    CUDA_CHECK(cu.MemsetD8Async(device - MARGIN, MARGIN_BYTE, framed, lane->stream));
    if (shape.busy)
        CUDA_CHECK(kernel_spin(&kernels, lane->stream, MILLISECONDS));
    else
        CUDA_CHECK(cu.StreamSynchronize(lane->stream));
    CUDA_CHECK(cu.MemcpyHtoDAsync(device, host, shape.bytes, lane->stream));
    memset(host, 0, shape.bytes);
    CUDA_CHECK(cu.MemcpyDtoHAsync(lane->pinned, device - MARGIN, framed, lane->stream));
    CUDA_CHECK(cu.StreamSynchronize(lane->stream));
    return is_margin(lane->pinned, MARGIN) &&
           pattern_matches(lane->pinned + MARGIN, shape.bytes, lane->seed) &&
           is_margin(lane->pinned + MARGIN + shape.bytes, MARGIN);
}

static bool download_is_exact(struct lane *lane, size_t bytes, char *host, CUdeviceptr device)
{
    size_t offset = (size_t)(host - lane->host);
    size_t before = at_most_margin(offset);
    size_t after = at_most_margin(LARGE - offset - bytes);
    memset(host - before, MARGIN_BYTE, before + bytes + after);
    CUDA_CHECK(cu.MemcpyDtoHAsync(host, device, bytes, lane->stream));
    return pattern_matches(host, bytes, lane->seed) && is_margin(host - before, before) &&
           is_margin(host + bytes, after);
}

static bool copies_are_exact(struct lane *lane, struct shape shape)
{
    char *host =
        lane->host + (shape.at_end ? LARGE - shape.bytes - shape.host_offset : shape.host_offset);
    CUdeviceptr device = lane->device + MARGIN + shape.device_offset;
    return upload_is_exact(lane, shape, host, device) &&
           download_is_exact(lane, shape.bytes, host, device);
}

static void every_size(void)
{
    static const size_t sizes[] = {0,    1,        31,       33,      255,         4095,
                                   4097, PAGE - 1, PAGE + 1, MIB - 1, 2 * MIB + 1, LARGE - 67};
    static const struct shape shapes[] = {
        {.host_offset = 0, .device_offset = 0},
        {.host_offset = 0, .device_offset = 1, .at_end = true, .busy = true},
        {.host_offset = 0, .device_offset = 32, .at_end = true},
        {.host_offset = 33, .device_offset = 255, .busy = true},
    };
    struct lane lane = lane_create(stream, 0);
    for (size_t i = 0; i < COUNT(sizes); i++) {
        heading("%zu bytes", sizes[i]);
        for (size_t j = 0; j < COUNT(shapes); j++) {
            struct shape shape = shapes[j];
            shape.bytes = sizes[i];
            expect("exact", copies_are_exact(&lane, shape), true);
        }
    }
}

static void *copy_random_shapes(void *argument)
{
    struct lane *lane = argument;
    unsigned state = lane->seed;
    CUDA_CHECK(cu.CtxSetCurrent(primary));
    for (int i = 0; i < COPIES_PER_THREAD; i++) {
        struct shape shape = {.at_end = i & 1, .busy = i & 2};
        shape.bytes = (size_t)rand_r(&state) % (LARGE / 2);
        shape.host_offset = (size_t)rand_r(&state) % MARGIN;
        shape.device_offset = (size_t)rand_r(&state) % MARGIN;
        lane->failures += !copies_are_exact(lane, shape);
    }
    return NULL;
}

static void many_threads(void)
{
    CUstream streams[THREADS] = {NULL,
                                 CU_STREAM_PER_THREAD,
                                 stream,
                                 stream,
                                 cuda_stream_create(CU_STREAM_DEFAULT),
                                 cuda_stream_create(CU_STREAM_NON_BLOCKING)};
    struct lane lanes[THREADS];
    pthread_t threads[THREADS];
    for (unsigned i = 0; i < THREADS; i++)
        lanes[i] = lane_create(streams[i], 1000 * i);
    for (size_t i = 0; i < THREADS; i++)
        threads[i] = thread_start(copy_random_shapes, &lanes[i]);
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        expect("wrong copies", lanes[i].failures, 0);
    }
}

/* Only the ends hold data; the rest of the source stays unbacked, however large. */
static void huge_upload(int mib)
{
    size_t bytes = (size_t)mib * MIB;
    char *host = host_map(bytes);
    CUdeviceptr device = cuda_device_alloc(bytes);
    pattern_fill(host, LARGE, OLD);
    pattern_fill(host + bytes - LARGE, LARGE, NEW);
    keep_busy(stream);
    expect("upload", cu.MemcpyHtoDAsync(device, host, bytes, stream), CUDA_SUCCESS);
    expect_device("start", device, LARGE, OLD);
    expect_device("end", device + bytes - LARGE, LARGE, NEW);
}

static const struct scenario scenarios[] = {
    {"every_size", .run = every_size},
    {"many_threads", .run = many_threads},
    {"upload_24_mib", .run_with = huge_upload, .variant = 24},
    {"upload_10_gib", .run_with = huge_upload, .variant = 10 * 1024},
};
REGISTER(scenarios)
