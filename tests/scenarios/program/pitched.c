/* 2D and 3D copies. Each is checked against the same copy done row by row on the host, over the
 * whole of both buffers, so that a write to the padding shows. */
#include <string.h>

#include "scenario.h"

enum call {
    CALL_2D,
    CALL_2D_UNALIGNED,
    CALL_2D_ASYNC,
    CALL_3D,
    CALL_3D_ASYNC,
};

struct side {
    size_t x, y, z;
    size_t pitch, rows; /* rows from one slice to the next */
};

struct box {
    const char *title;
    enum call call;
    bool unified;
    bool per_thread;
    struct side host, device;
    size_t width, height, depth;
};

struct buffers {
    char *host;
    CUdeviceptr device;
    char *expected;
    char *actual;
};

/* Sets the members that the 2D and 3D descriptions share. */
#define SIDE(prefix, side, type, address)                                                          \
    .prefix##XInBytes = (side).x, .prefix##Y = (side).y, .prefix##Pitch = (side).pitch,            \
    .prefix##MemoryType = (type), .prefix##Host = cuda_pointer(address),                           \
    .prefix##Device = (address)

static CUresult box_copy(const struct box *box, bool download, const struct buffers *buffers)
{
    const struct side sides[] = {box->host, box->device};
    const CUdeviceptr addresses[] = {cuda_address(buffers->host), buffers->device};
    const unsigned types[] = {box->unified ? CU_MEMORYTYPE_UNIFIED : CU_MEMORYTYPE_HOST,
                              box->unified ? CU_MEMORYTYPE_UNIFIED : CU_MEMORYTYPE_DEVICE};
    size_t from = download;
    size_t to = !download;
    CUDA_MEMCPY2D flat = {SIDE(src, sides[from], types[from], addresses[from]),
                          SIDE(dst, sides[to], types[to], addresses[to]),
                          .WidthInBytes = box->width, .Height = box->height};
    CUDA_MEMCPY3D deep = {SIDE(src, sides[from], types[from], addresses[from]),
                          SIDE(dst, sides[to], types[to], addresses[to]),
                          .srcZ = sides[from].z,
                          .srcHeight = sides[from].rows,
                          .dstZ = sides[to].z,
                          .dstHeight = sides[to].rows,
                          .WidthInBytes = box->width,
                          .Height = box->height,
                          .Depth = box->depth};
    const struct cuda_api *api = box->per_thread ? &cu_per_thread : &cu;
    switch (box->call) {
    case CALL_2D:
        return api->Memcpy2D(&flat);
    case CALL_2D_UNALIGNED:
        return api->Memcpy2DUnaligned(&flat);
    case CALL_2D_ASYNC:
        return api->Memcpy2DAsync(&flat, NULL);
    case CALL_3D:
        return api->Memcpy3D(&deep);
    case CALL_3D_ASYNC:
        return api->Memcpy3DAsync(&deep, NULL);
    }
    return CUDA_ERROR_NOT_SUPPORTED;
}

static size_t row_offset(struct side side, size_t y, size_t z)
{
    return ((side.z + z) * side.rows + side.y + y) * side.pitch + side.x;
}

/* Turns buffers->expected from the destination before the copy into the one after it. */
static void copy_on_host(const struct box *box, bool download, const struct buffers *buffers)
{
    char *source = buffers->actual;
    pattern_fill(source, LARGE, download ? OLD : NEW);
    for (size_t z = 0; z < box->depth; z++)
        for (size_t y = 0; y < box->height; y++)
            memcpy(buffers->expected + row_offset(download ? box->host : box->device, y, z),
                   source + row_offset(download ? box->device : box->host, y, z), box->width);
}

static void check_box(const struct box *box, bool download, CUresult code,
                      const struct buffers *buffers)
{
    heading("%s, %s", box->title, download ? "download" : "upload");
    CUstream on = box->per_thread ? CU_STREAM_PER_THREAD : NULL;
    pattern_fill(buffers->host, LARGE, NEW);
    pattern_fill(buffers->expected, LARGE, download ? NEW : OLD);
    if (code == CUDA_SUCCESS)
        copy_on_host(box, download, buffers);
    /* The legacy stream is busy, with a fill that the copy must follow; the other is idle. */
    if (!box->per_thread)
        keep_busy(on);
    CUDA_CHECK(kernel_fill(&kernels, on, buffers->device, LARGE, OLD));
    if (box->per_thread)
        CUDA_CHECK(cu.StreamSynchronize(on));
    expect("copy", box_copy(box, download, buffers), code);
    if (!download) {
        memset(buffers->host, 0, LARGE);
        device_read(buffers->actual, buffers->device, LARGE);
    }
    expect("destination and padding right",
           memcmp(download ? buffers->host : buffers->actual, buffers->expected, LARGE) == 0, true);
}

static void check_boxes(const struct box *boxes, size_t count, CUresult code)
{
    struct buffers buffers = {host_map(LARGE), cuda_device_alloc(LARGE), host_map(LARGE),
                              host_map(LARGE)};
    for (size_t i = 0; i < count; i++) {
        check_box(&boxes[i], false, code, &buffers);
        check_box(&boxes[i], true, code, &buffers);
    }
}

// clang-format off
static const struct box flat_boxes[] = {
    {"image", CALL_2D, false, false,
     {.pitch = 3001}, {.pitch = 3072}, 3001, 1500, 1},
    {"offsets", CALL_2D_ASYNC, false, false,
     {7, 3, 0, 4099, 0}, {65, 9, 0, 4096, 0}, 3333, 1400, 1},
    {"odd device pitch", CALL_2D_UNALIGNED, false, true,
     {.pitch = 5000}, {.pitch = 4997}, 4990, 1000, 1},
    {"unified, wide rows", CALL_2D_ASYNC, true, true,
     {.pitch = 2 * MIB}, {.x = 512, .pitch = 2 * MIB}, 2 * MIB - 700, 3, 1},
};

static const struct box deep_boxes[] = {
    {"volume", CALL_3D, false, false,
     {0, 0, 0, 1000, 100}, {0, 0, 0, 1024, 100}, 1000, 100, 50},
    {"offsets", CALL_3D_ASYNC, false, false,
     {5, 2, 1, 1031, 110}, {16, 7, 3, 1024, 120}, 999, 101, 45},
    {"unified, one slice", CALL_3D_ASYNC, true, true,
     {0, 0, 0, 4096, 1536}, {0, 1, 0, 4096, 1536}, 4000, 1535, 1},
};

static const struct box refused_boxes[] = {
    {"host pitch below width", CALL_2D, false, false,
     {.pitch = 3000}, {.pitch = 4096}, 3001, 1500, 1},
    {"device pitch below width", CALL_2D, false, false,
     {.pitch = 4096}, {.pitch = 3072}, 3073, 1500, 1},
    {"last row overruns", CALL_2D, false, false,
     {.pitch = 3000}, {.y = 37, .pitch = 4096}, 3000, 1500, 1},
    {"last slice overruns", CALL_3D, false, false,
     {0, 0, 0, 1000, 100}, {0, 0, 0, 1024, 128}, 1000, 100, 49},
    {"slices lower than the box", CALL_3D, false, false,
     {0, 0, 0, 1024, 99}, {0, 0, 0, 1024, 100}, 1000, 100, 50},
};
// clang-format on

static void pitched_2d(void)
{
    check_boxes(flat_boxes, COUNT(flat_boxes), CUDA_SUCCESS);
}

static void pitched_3d(void)
{
    check_boxes(deep_boxes, COUNT(deep_boxes), CUDA_SUCCESS);
}

static void pitched_refused(void)
{
    check_boxes(refused_boxes, COUNT(refused_boxes), CUDA_ERROR_INVALID_VALUE);
}

static const struct scenario scenarios[] = {
    {"pitched_2d", .run = pitched_2d},
    {"pitched_3d", .run = pitched_3d},
    {"pitched_refused", .run = pitched_refused},
};
REGISTER(scenarios)
