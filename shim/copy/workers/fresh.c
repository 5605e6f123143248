#include "copy/workers/fresh.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/sysfs.h"
#include "copy/workers/pages.h"

#define MIN_FRESH_BYTES MIB
/* A smaller destination has too few huge pages to keep the workers busy. */
#define MIN_HUGE_BYTES (6 * MIB)
#define STAT_FIELD_HEAP_START 47
/* In the size that glibc's malloc keeps before a block. */
#define MALLOC_FLAGS 7U
#define MALLOC_IS_MAPPED 2U

/* Constant after fresh_start. */
static uintptr_t heap_start = UINTPTR_MAX;
static bool may_call_mincore;

/* systemd's usual filter, @system-service, kills a process that calls mincore. A container's allows
 * it, and the kernel does not tell which filter is in force. systemd sets this variable for every
 * service. */
static bool is_filtered_service(void)
{
    return getenv("INVOCATION_ID") && prctl(PR_GET_SECCOMP) != 0;
}

void fresh_start(void)
{
    may_call_mincore = !is_filtered_service();
    char stat[1024];
    sysfs_read(stat, sizeof stat, "/proc/self/stat");
    const char *field = strrchr(stat, ')');
    for (int number = 2; field && number < STAT_FIELD_HEAP_START; number++)
        field = strchr(field + 1, ' ');
    uintptr_t start = field ? strtoull(field, NULL, 10) : 0;
    if (start)
        heap_start = start;
}

bool fresh_lacks_pages(const char *start, size_t bytes)
{
    /* Not the ends: an allocator writes there. */
    uintptr_t address = (uintptr_t)start + bytes / 4 * 3;
    void *page = as_pointer(address - address % (size_t)getpagesize());
    unsigned char state = 1;
    return bytes >= MIN_FRESH_BYTES && may_call_mincore && mincore(page, 1, &state) == 0 &&
           !(state & 1);
}

/* If the range is a block to which glibc's malloc gave a mapping of its own, and fills that but for
 * the header and padding, widens it to the mapping. The kernel reads the header, since under
 * another allocator there may be none. */
static bool widen_to_malloc_mapping(uintptr_t *start, uintptr_t *end, size_t page)
{
    struct {
        size_t lead, size;
    } header;
    uintptr_t chunk = *start - sizeof header;
    struct iovec to = {&header, sizeof header};
    struct iovec from = {as_pointer(chunk), sizeof header};
    if (syscall(SYS_process_vm_readv, syscall(SYS_gettid), &to, 1L, &from, 1L, 0L) !=
            sizeof header ||
        (header.size & MALLOC_FLAGS) != MALLOC_IS_MAPPED)
        return false;
    uintptr_t first = chunk - header.lead;
    uintptr_t last = chunk + header.size - MALLOC_IS_MAPPED;
    if ((first | last) % page != 0 || header.lead > page || last - *end > 2 * page)
        return false;
    *start = first;
    *end = last;
    return true;
}

/* The advice outlives the copy, and splits a mapping that it covers in part, which would make the
 * program's own mremap fail. So it goes only to a whole mapping of malloc's, which ends when the
 * block is freed, or to huge pages that the copy fills in the heap, which is never remapped. */
static void advise_huge_pages(uintptr_t start, uintptr_t end, size_t page)
{
    if (start >= heap_start && end <= (uintptr_t)syscall(SYS_brk, 0L)) {
        start += -start % HUGE_PAGE;
        end -= end % HUGE_PAGE;
    } else if (!widen_to_malloc_mapping(&start, &end, page)) {
        return;
    }
    madvise(as_pointer(start), end - start, MADV_HUGEPAGE);
}

/* Workers that copied into one absent huge page would each clear one, and all but one in vain. */
static void touch_huge_pages(struct lane *lane, uintptr_t start, uintptr_t end, unsigned workers)
{
    for (start += -start % HUGE_PAGE; start + HUGE_PAGE <= end;) {
        size_t count = min_u64((end - start) / HUGE_PAGE, WORKERS_MAX_SLOTS);
        size_t bytes = count * HUGE_PAGE;
        lane_run(lane, &(struct job){.host = layout_linear(start, bytes),
                                     .bytes = bytes,
                                     .item_size = HUGE_PAGE,
                                     .slots = count,
                                     .helpers = workers});
        start += bytes;
    }
}

bool fresh_prepare(struct lane *lane, char *start, size_t bytes, unsigned workers)
{
    uintptr_t first = (uintptr_t)start;
    if (!pages_populate(start, 1, ACCESS_WRITE))
        return false;
    if (bytes >= MIN_HUGE_BYTES) {
        advise_huge_pages(first, first + bytes, (size_t)getpagesize());
        touch_huge_pages(lane, first, first + bytes, workers);
    }
    return true;
}
