#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "context.h"
#include "memory.h"

#define MAX_REGIONS 65536
#define ALIGNMENT 512
#define POISON 0xdd
#define SPARE_ADDRESSES ((size_t)4096 * MIB)

/* Sorted by address. */
struct region_list {
    size_t count;
    struct region *items[MAX_REGIONS];
};

static struct region_list regions, reservations;
static CUdeviceptr arena;
static size_t arena_bytes, pinned_bytes;
static char *backing;

static char *map(size_t bytes, int protection, int sharing)
{
    void *memory = mmap(NULL, bytes, protection, sharing | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void regions_start(void)
{
    arena_bytes = (size_t)settings.devices * settings.memory + SPARE_ADDRESSES;
    arena =
        round_up((uintptr_t)map(arena_bytes + GRANULARITY, PROT_NONE, MAP_PRIVATE), GRANULARITY);
    backing = map(arena_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE);
    if (!arena || !backing)
        misuse("FAKECUDA_MEMORY exceeds the address space");
    madvise(backing, arena_bytes, MADV_DONTFORK);
    madvise(backing, arena_bytes, MADV_DONTDUMP);
}

size_t regions_pinned_bytes(void)
{
    return pinned_bytes;
}

bool region_is_device_address(CUdeviceptr address)
{
    return address - arena < arena_bytes;
}

bool region_is_host(const struct region *region)
{
    return region->kind == REGION_PINNED || region->kind == REGION_REGISTERED;
}

static struct region_list *list_of(enum region_kind kind)
{
    return kind == REGION_RESERVED ? &reservations : &regions;
}

static size_t first_ending_after(const struct region_list *list, CUdeviceptr address)
{
    size_t low = 0, high = list->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (list->items[middle]->start + list->items[middle]->bytes > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static struct region *overlapping(const struct region_list *list, CUdeviceptr start, size_t bytes)
{
    size_t index = first_ending_after(list, start);
    return index < list->count && list->items[index]->start < start + bytes ? list->items[index]
                                                                            : NULL;
}

struct region *region_find(CUdeviceptr address)
{
    return overlapping(&regions, address, 1);
}

struct region *region_find_reservation(CUdeviceptr address)
{
    return overlapping(&reservations, address, 1);
}

struct region *region_add(enum region_kind kind, CUdeviceptr start, size_t bytes, CUcontext context)
{
    static uint64_t last_id;
    struct region_list *list = list_of(kind);
    if (overlapping(list, start, bytes))
        return NULL;
    if (list->count == MAX_REGIONS)
        misuse("too many allocations are alive");
    struct region *region = must_allocate(sizeof(*region));
    *region = (struct region){.kind = kind,
                              .start = start,
                              .bytes = bytes,
                              .id = ++last_id,
                              .context = context,
                              .device = context ? context->device : 0};
    size_t index = first_ending_after(list, start);
    for (size_t i = list->count++; i > index; i--)
        list->items[i] = list->items[i - 1];
    list->items[index] = region;
    if (region_is_host(region))
        pinned_bytes += bytes;
    return region;
}

/* The lowest gap, so that addresses are soon reused. */
static CUdeviceptr find_room(size_t bytes)
{
    size_t alignment = bytes >= MIB ? GRANULARITY : ALIGNMENT;
    CUdeviceptr start = arena;
    while (bytes <= arena_bytes && start - arena <= arena_bytes - bytes) {
        const struct region *other = overlapping(&reservations, start, bytes);
        if (!other)
            other = overlapping(&regions, start, bytes);
        if (!other)
            return start;
        start = round_up(other->start + other->bytes, alignment);
    }
    return 0;
}

static bool is_own_mapping(enum region_kind kind)
{
    return kind == REGION_MANAGED || kind == REGION_PINNED;
}

static size_t charge_of(enum region_kind kind, size_t bytes)
{
    if (kind != REGION_DEVICE && kind != REGION_GLOBAL)
        return 0;
    return round_up(bytes, bytes > MIB ? GRANULARITY : ALIGNMENT);
}

struct region *region_allocate(enum region_kind kind, size_t bytes, CUcontext context)
{
    CUdeviceptr start = is_own_mapping(kind)
                            ? (uintptr_t)map(bytes, PROT_READ | PROT_WRITE,
                                             kind == REGION_PINNED ? MAP_SHARED : MAP_PRIVATE)
                            : find_room(bytes);
    if (!start || (context && !device_charge(context->device, charge_of(kind, bytes))))
        return NULL;
    struct region *region = region_add(kind, start, bytes, context);
    if (!region)
        misuse("memory was unmapped while it was registered");
    if (kind == REGION_PINNED)
        region->gpu_view = mremap(as_pointer(start), 0, bytes, MREMAP_MAYMOVE);
    if (region->gpu_view == MAP_FAILED) /* qemu has no such mremap */
        region->gpu_view = NULL;
    return region;
}

/* Spoils what a later allocation at the address would otherwise find there. */
static void discard_contents(const struct region *region)
{
    char *contents = backing + (region->start - arena);
    size_t whole = region->bytes / MIB * MIB;
    if (whole)
        madvise(contents, whole, MADV_DONTNEED);
    memset(contents + whole, POISON, region->bytes - whole);
}

void region_destroy(struct region *region)
{
    struct region_list *list = list_of(region->kind);
    for (size_t i = first_ending_after(list, region->start) + 1; i < list->count; i++)
        list->items[i - 1] = list->items[i];
    list->count--;
    devices[region->device].used_bytes -= charge_of(region->kind, region->bytes);
    if (region->pool)
        pool_take_back(region->pool, region->bytes);
    if (region_is_host(region))
        pinned_bytes -= region->bytes;
    if (region->gpu_view)
        munmap(region->gpu_view, region->bytes);
    if (is_own_mapping(region->kind))
        munmap(as_pointer(region->start), region->bytes);
    else if (region->kind != REGION_REGISTERED && region->kind != REGION_RESERVED)
        discard_contents(region);
    free(region);
}

void regions_drop(CUcontext context)
{
    for (size_t i = regions.count; i-- > 0;)
        if (regions.items[i]->context == context)
            region_destroy(regions.items[i]);
}

struct region *region_covering(CUdeviceptr address, size_t bytes)
{
    struct region *first = region_find(address);
    if (!first || first->kind != REGION_MAPPED)
        return first && bytes <= first->start + first->bytes - address ? first : NULL;
    const struct region *region = first;
    while (region && region->kind == REGION_MAPPED && !region->inaccessible) {
        if (bytes <= region->start + region->bytes - address)
            return first;
        region = region_find(region->start + region->bytes);
    }
    return NULL;
}

void *region_memory(CUdeviceptr address, size_t bytes)
{
    const struct region *region = region_covering(address, bytes);
    if (!region || region->inaccessible)
        return NULL;
    if (region->gpu_view)
        return region->gpu_view + (address - region->start);
    bool is_backed = region_is_device_address(address) && !region->on_host;
    return is_backed ? backing + (address - arena) : as_pointer(address);
}
