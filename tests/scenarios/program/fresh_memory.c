/* Downloads into memory that has no pages yet. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "scenario.h"

#define BYTES (13 * MIB + 12345)
#define AROUND (8 * MIB)

enum place {
    OWN_MAPPING, /* that malloc makes for one block */
    ALIGNED,     /* the same, as PyTorch asks for it */
    HEAP,
};

static bool is_advised_huge(const char *address)
{
    char line[512];
    bool is_inside = false;
    bool is_advised = false;
    FILE *maps = fopen("/proc/self/smaps", "r");
    REQUIRE(maps);
    while (fgets(line, sizeof line, maps)) {
        char *rest = NULL;
        uintptr_t start = strtoull(line, &rest, 16);
        if (*rest == '-')
            is_inside =
                start <= (uintptr_t)address && (uintptr_t)address < strtoull(rest + 1, NULL, 16);
        else if (is_inside && strstr(line, "VmFlags:"))
            is_advised = strstr(line, " hg");
    }
    (void)fclose(maps);
    return is_advised;
}

/* Whole pages only, and not the first: an allocator keeps its own records there. */
static long long resident_pages(char *start, size_t bytes)
{
    size_t page = (size_t)getpagesize();
    long long count = 0;
    for (char *at = start + page + -(uintptr_t)start % page; at + 2 * page <= start + bytes;
         at += page) {
        unsigned char state = 0;
        REQUIRE(mincore(at, page, &state) == 0);
        count += state & 1;
    }
    return count;
}

static void download_to(char *host)
{
    expect("download", cu.MemcpyDtoH(host, device_with(BYTES, NEW), BYTES), CUDA_SUCCESS);
    expect_host("destination", host, BYTES, NEW);
}

static void download_to_malloc(int place)
{
    mallopt(M_MMAP_THRESHOLD, place == HEAP ? 32 * MIB : MIB);
    char *before = malloc(AROUND);
    char *host = place == ALIGNED ? memalign(64, BYTES) : malloc(BYTES);
    char *after = malloc(AROUND);
    REQUIRE(before && host && after);
    download_to(host);
    observe("advised", is_advised_huge(host + BYTES / 2));
    observe("neighbours' pages", resident_pages(before, AROUND) + resident_pages(after, AROUND));
    host = realloc(host, 3 * BYTES);
    REQUIRE(host);
    expect_host("after realloc", host, BYTES, NEW);
    free(before);
    free(host);
    free(after);
}

static void download_to_part_of_a_block(void)
{
    mallopt(M_MMAP_THRESHOLD, MIB);
    char *host = malloc(BYTES + AROUND);
    REQUIRE(host);
    download_to(host);
    expect("advised", is_advised_huge(host + BYTES / 2), false);
    free(host);
}

/* mremap fails on a mapping that advice has split. */
static void download_to_part_of_a_mapping(void)
{
    size_t size = 16 * MIB + 2 * AROUND;
    char *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(mapping != MAP_FAILED);
    download_to(mapping + AROUND);
    expect("grown", mremap(mapping, size, 2 * size, MREMAP_MAYMOVE) != MAP_FAILED, true);
}

static void download_on_old_kernel(void)
{
    forbid_populating_pages();
    download_to(host_map(BYTES));
}

static void download_in_hardened_service(void)
{
    make_mincore_fatal();
    scenario_start();
    download_to(host_map(BYTES));
}

static const struct scenario scenarios[] = {
    {"fresh_block", .run_with = download_to_malloc, .variant = OWN_MAPPING},
    {"fresh_aligned_block", .run_with = download_to_malloc, .variant = ALIGNED},
    {"fresh_heap", .run_with = download_to_malloc, .variant = HEAP},
    {"fresh_part_of_a_block", .run = download_to_part_of_a_block},
    {"fresh_part_of_a_mapping", .run = download_to_part_of_a_mapping},
    {"fresh_on_old_kernel", .run = download_on_old_kernel},
    {"fresh_in_hardened_service", .run = download_in_hardened_service, .starts_cuda = true},
};
REGISTER(scenarios)
