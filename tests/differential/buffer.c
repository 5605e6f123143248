/* Memory of every kind, each buffer with the bytes that it should hold. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "actor.h"

#define MAPPING_UNIT (2 * MIB)

const char *const buffer_kind_names[] = {"pageable", "batch",  "pinned", "registered",
                                         "device",   "pooled", "mapped", "managed"};

static CUdeviceptr map_pages(size_t bytes, int flags, int file)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, file, 0);
    if (memory == MAP_FAILED)
        fail("cannot map %zu bytes: %m", bytes);
    return cuda_address(memory);
}

static CUdeviceptr map_batch(size_t bytes)
{
    static atomic_uint serial;
    char path[64];
    (void)snprintf(path, sizeof path, "/dev/shm/torch_%d_0_%u", (int)getpid(), serial++);
    int file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0 || unlink(path) || posix_fallocate(file, 0, (off_t)bytes))
        fail("cannot make %s", path);
    CUdeviceptr address = map_pages(bytes, MAP_SHARED, file);
    close(file);
    return address;
}

/* A mapped buffer straddles two mappings of this size. */
static size_t mapping_bytes(const struct buffer *buffer)
{
    return (buffer->bytes / 2 / MAPPING_UNIT + 1) * MAPPING_UNIT;
}

static CUdeviceptr map_device_memory(const struct buffer *buffer)
{
    const CUmemLocation location = {CU_MEM_LOCATION_TYPE_DEVICE, buffer->site->device};
    const struct vmm_properties properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                              .location = location};
    const struct vmm_access access = {location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    size_t half = mapping_bytes(buffer);
    CUdeviceptr base;
    MUST(&cu, MemAddressReserve, &base, 2 * half, 0, 0, 0);
    for (size_t i = 0; i < 2; i++) {
        CUmemGenericAllocationHandle handle;
        MUST(&cu, MemCreate, &handle, half, &properties, 0);
        MUST(&cu, MemMap, base + i * half, half, 0, handle, 0);
        MUST(&cu, MemRelease, handle);
    }
    MUST(&cu, MemSetAccess, base, 2 * half, &access, 1);
    return base + half - buffer->bytes / 2;
}

static void unmap_device_memory(const struct buffer *buffer)
{
    size_t half = mapping_bytes(buffer);
    CUdeviceptr base = buffer->address + buffer->bytes / 2 - half;
    MUST(&cu, MemUnmap, base, half);
    MUST(&cu, MemUnmap, base + half, half);
    MUST(&cu, MemAddressFree, base, 2 * half);
}

static void obtain(struct actor *actor, struct buffer *buffer)
{
    const unsigned portable = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
    struct lane *lane = actor_pick_lane(actor, buffer->site);
    void *host;
    switch (buffer->kind) {
    case BUFFER_PAGEABLE:
        buffer->address = cuda_address(allocate(buffer->bytes));
        break;
    case BUFFER_BATCH:
        buffer->address = map_batch(buffer->bytes);
        break;
    case BUFFER_PINNED:
        MUST(&cu, MemHostAlloc, &host, buffer->bytes, portable);
        buffer->address = cuda_address(host);
        break;
    case BUFFER_REGISTERED:
        buffer->address = map_pages(buffer->bytes, MAP_PRIVATE | MAP_ANONYMOUS, -1);
        MUST(&cu, MemHostRegister, cuda_pointer(buffer->address), buffer->bytes, portable);
        break;
    case BUFFER_DEVICE:
        MUST(&cu, MemAlloc, &buffer->address, buffer->bytes);
        break;
    case BUFFER_POOLED:
        order_write(actor, lane, buffer, 0, buffer->bytes);
        MUST(lane->api, MemAllocAsync, &buffer->address, buffer->bytes, lane->stream);
        break;
    case BUFFER_MAPPED:
        buffer->address = map_device_memory(buffer);
        break;
    case BUFFER_MANAGED:
        MUST(&cu, MemAllocManaged, &buffer->address, buffer->bytes, CU_MEM_ATTACH_GLOBAL);
        break;
    }
}

void buffer_create(struct actor *actor, struct buffer *buffer, enum buffer_kind kind,
                   const struct site *site, size_t bytes)
{
    *buffer =
        (struct buffer){.kind = kind, .site = site, .bytes = bytes, .expected = allocate(bytes)};
    actor_enter(actor, site);
    obtain(actor, buffer);
    trace("%s buffer of %zu bytes at %#llx", buffer_kind_names[kind], bytes, buffer->address);
    buffer_fill(actor, buffer, 0, bytes);
}

void buffer_create_random(struct actor *actor, struct buffer *buffer, bool on_host, size_t bytes)
{
    enum buffer_kind kind = (on_host ? BUFFER_PAGEABLE : BUFFER_DEVICE) + pick(actor, 4);
    bool pins = kind == BUFFER_PINNED || kind == BUFFER_REGISTERED || kind == BUFFER_MANAGED;
    if (one_in(actor, 3) || (pins && actor->restraint.no_pinned) ||
        (kind == BUFFER_MANAGED && !actor->on_fake))
        kind = on_host ? BUFFER_PAGEABLE : BUFFER_DEVICE;
    buffer_create(actor, buffer, kind, actor_pick_lane(actor, NULL)->site, bytes);
}

static void give_up(const struct buffer *buffer)
{
    void *host = cuda_pointer(buffer->address);
    if (buffer->kind == BUFFER_REGISTERED)
        MUST(&cu, MemHostUnregister, host);
    if (buffer->kind == BUFFER_PAGEABLE)
        free(host);
    else if (buffer->kind == BUFFER_PINNED)
        MUST(&cu, MemFreeHost, host);
    else if (is_on_host(buffer))
        munmap(host, buffer->bytes);
    else if (buffer->kind == BUFFER_MAPPED)
        unmap_device_memory(buffer);
    else
        MUST(&cu, MemFree, buffer->address);
}

void buffer_destroy(struct actor *actor, struct buffer *buffer)
{
    free(buffer->expected);
    if (buffer->kind == BUFFER_POOLED) {
        struct lane *lane = actor_pick_lane(actor, buffer->site);
        order_write(actor, lane, buffer, 0, buffer->bytes);
        MUST(lane->api, MemFreeAsync, buffer->address, lane->stream);
        return;
    }
    /* cuMemFree itself waits for the device. */
    if (buffer->kind == BUFFER_DEVICE && actor->on_fake)
        order_learn_site(actor, buffer->site);
    order_before(actor, NULL, buffer, 0, buffer->bytes, true);
    actor_enter(actor, buffer->site);
    give_up(buffer);
}

void buffer_fill(struct actor *actor, struct buffer *buffer, size_t start, size_t end)
{
    uint64_t seed = pick(actor, 1 << 20);
    pattern_fill(buffer->expected + start, end - start, seed);
    if (is_on_host(buffer)) {
        order_before(actor, NULL, buffer, start, end, true);
        memcpy(cuda_pointer(buffer->address + start), buffer->expected + start, end - start);
        return;
    }
    struct lane *lane = actor_pick_lane(actor, buffer->site);
    order_write(actor, lane, buffer, start, end);
    const struct kernels kernels = actor_kernels(actor, lane);
    MUST_LAUNCH(kernel_fill(&kernels, lane->stream, buffer->address + start, end - start, seed));
}

static void compare(const struct buffer *buffer, const uint8_t *actual, size_t start, size_t end)
{
    if (memcmp(actual, buffer->expected + start, end - start) == 0)
        return;
    size_t first = start, last = end - 1;
    while (first < last && actual[first - start] == buffer->expected[first])
        first++;
    while (last > first && actual[last - start] == buffer->expected[last])
        last--;
    fail("wrong bytes from %zu to %zu of the %s buffer of %zu bytes at %#llx", first, last,
         buffer_kind_names[buffer->kind], buffer->bytes, buffer->address);
}

void buffer_check(struct actor *actor, struct buffer *buffer, size_t start, size_t end)
{
    order_before(actor, NULL, buffer, start, end, false);
    if (is_pageable(buffer)) {
        compare(buffer, cuda_pointer(buffer->address + start), start, end);
        return;
    }
    /* A large one is fresh memory, and the library shares a large memcpy from pinned memory. */
    uint8_t *actual = allocate(end - start);
    if (is_on_host(buffer)) {
        memcpy(actual, cuda_pointer(buffer->address + start), end - start);
    } else {
        actor_enter(actor, buffer->site);
        call_expect_host(cuda_address(actual), buffer->address + start);
        MUST(&cu, MemcpyDtoH, actual, buffer->address + start, end - start);
    }
    compare(buffer, actual, start, end);
    free(actual);
}
