/* What the library holds, seen from outside: pinned memory during a huge copy, CPU when idle. */
#include <dirent.h>
#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../../../tests/support/pattern.h"
#include "common/clock.h"
#include "rows.h"
#include "tally.h"

#define PROBE_STEP (2 * MIB)
#define WATCH_NS (50 * NS_PER_MS)
#define IDLE_SETTLE_NS (50 * NS_PER_MS)
#define IDLE_NS (500 * NS_PER_MS)
#define MAX_THREADS 512

static size_t baseline;
static CUdeviceptr huge_start, huge_end; /* known to be pageable, and slow to probe */

static size_t pinned_within(CUdeviceptr address, CUdeviceptr end)
{
    size_t total = 0;
    while (address < end) {
        unsigned type = 0;
        CUdeviceptr start = 0;
        size_t bytes = 0;
        if (address >= huge_start && address < huge_end) {
            address = huge_end;
        } else if (!raw.PointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) &&
                   type == CU_MEMORYTYPE_HOST &&
                   !raw.PointerGetAttribute(&start, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                            address) &&
                   !raw.PointerGetAttribute(&bytes, CU_POINTER_ATTRIBUTE_RANGE_SIZE, address) &&
                   start <= address && start + bytes > address) {
            total += start + bytes - address;
            address = start + bytes;
        } else {
            address = (address / PROBE_STEP + 1) * PROBE_STEP;
        }
    }
    return total;
}

/* Asks the driver which of the process's writable mappings it has pinned. */
static size_t pinned_bytes(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    if (!maps)
        err(1, "/proc/self/maps");
    size_t total = 0;
    CUdeviceptr start, end;
    char access[5];
    while (fscanf(maps, "%llx-%llx %4s%*[^\n]", &start, &end, access) == 3)
        if (access[1] == 'w')
            total += pinned_within(start, end);
    fclose(maps);
    return total;
}

void footprint_take_baseline(void)
{
    baseline = pinned_bytes();
}

struct watch {
    CUcontext context;
    atomic_bool done;
    size_t peak;
};

static void *watch_pinned(void *argument)
{
    struct watch *watch = argument;
    CUDA_CHECK(raw.CtxSetCurrent(watch->context));
    for (;; sleep_ns(WATCH_NS)) {
        bool last = watch->done;
        size_t now = pinned_bytes();
        if (now > watch->peak)
            watch->peak = now;
        if (last)
            return NULL;
    }
}

static void copy_huge(const struct row *row, enum variant variant, char *host, CUdeviceptr device)
{
    uint64_t cpu = tally_cpu_begin(), start = clock_now_ns();
    buffers_copy(variant_api(variant), row->direction, host, device, row->shape);
    tally_add(variant, (double)(clock_now_ns() - start) / NS_PER_S);
    tally_cpu_end(variant, cpu, 1);
}

void footprint_run_huge(const struct row *row)
{
    /* Both directions use the same memory, which takes seconds to touch. */
    static char *host;
    static CUdeviceptr device;
    size_t bytes = shape_bytes(row->shape);
    if (!host) {
        host = buffers_allocate_pageable(bytes);
        huge_start = cuda_address(host);
        huge_end = huge_start + bytes;
        CUDA_CHECK(raw.MemAlloc(&device, bytes));
    }
    if (row->direction == DIRECTION_UPLOAD) {
        CUDA_CHECK(raw.MemsetD8(device, 0, bytes));
        CUDA_CHECK(raw.StreamSynchronize(NULL));
    } else {
        buffers_copy(&cu, DIRECTION_UPLOAD, host, device, row->shape);
        buffers_fill(host, bytes);
    }

    struct watch watch = {.peak = baseline};
    CUDA_CHECK(raw.CtxGetCurrent(&watch.context));
    pthread_t watcher;
    if (pthread_create(&watcher, NULL, watch_pinned, &watch) != 0)
        errx(1, "cannot start a thread");
    copy_huge(row, VARIANT_FEEDSHIM, host, device);
    watch.done = true;
    pthread_join(watcher, NULL);
    if (!buffers_equal(host, device, row->shape))
        tally_wrong_bytes(VARIANT_FEEDSHIM);
    copy_huge(row, VARIANT_STOCK, host, device);
    tally_print_row(row->name, bytes);

    char name[64];
    snprintf(name, sizeof name, "%s/peak-pinned", row->name);
    tally_print_figure(name, (double)(watch.peak - baseline) / MIB, "MiB");
}

struct thread_use {
    unsigned id;
    char name[16];
    double seconds;
};

static double thread_cpu_seconds(unsigned id)
{
    /* The kernel's clock for one thread, as pthread_getcpuclockid builds it. */
    struct timespec used = {0};
    clock_gettime((clockid_t)(~id << 3 | 6), &used);
    return (double)used.tv_sec + (double)used.tv_nsec / NS_PER_S;
}

static size_t list_other_threads(struct thread_use *threads)
{
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks)
        err(1, "/proc/self/task");
    size_t count = 0;
    for (struct dirent *task; count < MAX_THREADS && (task = readdir(tasks));) {
        struct thread_use *thread = &threads[count];
        thread->id = (unsigned)strtoul(task->d_name, NULL, 10);
        char path[64];
        snprintf(path, sizeof path, "/proc/self/task/%u/comm", thread->id);
        FILE *comm = thread->id == syscall(SYS_gettid) ? NULL : fopen(path, "r");
        if (!comm)
            continue;
        /* Without digits, the members of a pool share a name. */
        count += fscanf(comm, "%15[^0-9\n]", thread->name) == 1;
        fclose(comm);
    }
    closedir(tasks);
    return count;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct thread_use *)left)->name,
                  ((const struct thread_use *)right)->name);
}

void footprint_run_idle(const struct row *row)
{
    static struct thread_use threads[MAX_THREADS];
    size_t bytes = shape_bytes(row->shape);
    buffers_copy(&cu, DIRECTION_UPLOAD, buffers_cold_host(VARIANT_FEEDSHIM, bytes),
                 buffers_device(DIRECTION_UPLOAD, bytes), row->shape);
    sleep_ns(IDLE_SETTLE_NS);
    size_t count = list_other_threads(threads);
    qsort(threads, count, sizeof threads[0], compare_names);
    for (size_t i = 0; i < count; i++)
        threads[i].seconds = thread_cpu_seconds(threads[i].id);
    sleep_ns(IDLE_NS);

    for (size_t first = 0, next; first < count; first = next) {
        double seconds = 0;
        for (next = first; next < count && !compare_names(&threads[first], &threads[next]); next++)
            seconds += thread_cpu_seconds(threads[next].id) - threads[next].seconds;
        char name[80];
        snprintf(name, sizeof name, "%s/%.15s x%zu", row->name, threads[first].name, next - first);
        tally_make_plain(name);
        tally_print_figure(name, 100 * seconds * NS_PER_S / IDLE_NS, "% of a core");
    }
}
