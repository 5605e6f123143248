#include "copy/hazards/untouched.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/numbers.h"
#include "common/sysfs.h"

#define PRESENT_OR_SWAPPED (UINT64_C(3) << 62) /* in an entry of /proc/self/pagemap */
#define ENTRIES_AT_ONCE 4096

static uint64_t entries[ENTRIES_AT_ONCE];

uint64_t untouched_count_faults(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    return (uint64_t)(usage.ru_minflt + usage.ru_majflt);
}

/* Linux 6.7's PAGEMAP_SCAN, which skips empty ranges: reading takes 2 us for each MiB. Returns how
 * many pages it found, or -1. */
static int scan(int pagemap, uint64_t start, uint64_t end)
{
    uint64_t found[3], present_or_swapped = 8 | 16;
    struct {
        uint64_t size, flags, start, end, walk_end, found, most_found, most_pages;
        uint64_t inverted, all_of, any_of, returned;
    } request = {sizeof request,
                 .start = start,
                 .end = end,
                 .found = (uintptr_t)found,
                 .most_found = 1,
                 .most_pages = 1,
                 .any_of = present_or_swapped};
    return ioctl(pagemap, _IOWR('f', 16, request), &request);
}

static bool reads_as_empty(int pagemap, uint64_t page, uint64_t end)
{
    uint64_t seen = 0;
    for (size_t count; page < end && !(seen & PRESENT_OR_SWAPPED); page += count) {
        count = min_u64(end - page, ENTRIES_AT_ONCE);
        size_t size = count * sizeof *entries;
        if (pread(pagemap, entries, size, (off_t)(page * sizeof *entries)) != (ssize_t)size)
            return false;
        for (size_t i = 0; i < count; i++)
            seen |= entries[i];
    }
    return !(seen & PRESENT_OR_SWAPPED);
}

static bool lacks_page_tables(uint64_t start, size_t bytes)
{
    uint64_t page_size = (uint64_t)getpagesize();
    uint64_t first = start / page_size, end = (start + bytes + page_size - 1) / page_size;
    int pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    int found = scan(pagemap, first * page_size, end * page_size);
    bool lacks = found < 0 ? reads_as_empty(pagemap, first, end) : found == 0;
    close(pagemap);
    return lacks;
}

/* Many programs have a ring without any, as libuv's in the store of torch.distributed. */
static bool may_have_buffers(const char *ring)
{
    char text[1024];
    sysfs_read(text, sizeof text, "/proc/self/fdinfo/%s", ring);
    return !strstr(text, "\nUserBufs:\t0\n");
}

static bool can_register_pages(void)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return true;
    bool can = false;
    for (const struct dirent *entry; !can && (entry = readdir(folder));) {
        char name[64] = "";
        if (readlinkat(dirfd(folder), entry->d_name, name, sizeof name - 1) > 0)
            can = (strstr(name, "[io_uring]") && may_have_buffers(entry->d_name)) ||
                  strstr(name, "/dev/infiniband/") || strstr(name, "/dev/vfio/");
    }
    closedir(folder);
    return can;
}

bool untouched_begin(uint64_t start, size_t bytes)
{
    static bool has_given_up;
    has_given_up = has_given_up || (!lacks_page_tables(start, bytes) && can_register_pages());
    return !has_given_up && madvise(as_pointer(start), bytes, MADV_DONTNEED) == 0;
}

enum untouched_answer untouched_since(uint64_t start, size_t bytes, uint64_t faults)
{
    /* First: whatever the program did before this call has been counted by now. */
    bool has_faulted = untouched_count_faults() != faults;
    if (!lacks_page_tables(start, bytes))
        return TOUCHED;
    return has_faulted ? UNTOUCHED_IN_DOUBT : UNTOUCHED;
}

bool untouched_can_be_proved(void)
{
    volatile char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return false;
    *page = 1;
    memset(entries, 0, sizeof entries); /* or its first use would fault */
    bool works = untouched_begin((uintptr_t)page, 1) && lacks_page_tables((uintptr_t)page, 1);
    uint64_t faults = untouched_count_faults();
    *page = 2;
    works = works && untouched_count_faults() != faults && !lacks_page_tables((uintptr_t)page, 1);
    munmap((void *)page, 1);
    return works;
}
