/* The most that an upload through a bounce buffer in main memory can reach on this host.
 *
 * The row's `pinned` variant is a pinned upload while threads stream as many bytes between two
 * other cold buffers: all the traffic of a bounce copy, and none of its waiting. */
#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "../../../tests/support/pattern.h"
#include "common/clock.h"
#include "copy/workers/memcpy.h"
#include "crowd.h"
#include "rows.h"
#include "settings.h"
#include "tally.h"

#define MAX_MOVERS 12
#define PIECE (256 * KIB)
#define HUGE_PAGE (2 * MIB)

/* The barrier orders the caller's writes to these fields before the movers' reads. */
struct traffic {
    pthread_barrier_t barrier;
    char *to;
    const char *from; /* NULL: the movers end */
    size_t bytes;
    atomic_size_t next;
};

static void *move_pieces(void *argument)
{
    struct traffic *traffic = argument;
    memcpy_fn *move = memcpy_streaming();
    for (;;) {
        pthread_barrier_wait(&traffic->barrier);
        if (!traffic->from)
            return NULL;
        for (size_t at; (at = atomic_fetch_add(&traffic->next, PIECE)) < traffic->bytes;)
            move(traffic->to + at, traffic->from + at, PIECE);
        memcpy_fence();
        pthread_barrier_wait(&traffic->barrier);
    }
}

static double time_traffic(struct traffic *traffic, bool with_upload)
{
    size_t bytes = traffic->bytes;
    char *pinned = buffers_cold_host(VARIANT_PINNED, bytes);
    CUdeviceptr device = buffers_device(DIRECTION_UPLOAD, bytes);
    traffic->from = buffers_cold_host(VARIANT_STOCK, bytes);
    traffic->next = 0;

    crowd_meet();
    uint64_t start = clock_now_ns();
    pthread_barrier_wait(&traffic->barrier);
    if (with_upload)
        buffers_copy(&raw, DIRECTION_UPLOAD, pinned, device, shape_linear(bytes));
    pthread_barrier_wait(&traffic->barrier);
    return (double)(clock_now_ns() - start) / NS_PER_S;
}

static void take_turns(const struct row *row, struct traffic *traffic)
{
    double alone = 0;
    time_traffic(traffic, true);
    for (unsigned round = 0; round < settings.rounds; round++) {
        copies_run_batch(row, VARIANT_STOCK, false);
        copies_run_batch(row, VARIANT_FEEDSHIM, round == 0);
        uint64_t cpu = tally_cpu_begin();
        tally_add(VARIANT_PINNED, time_traffic(traffic, true));
        tally_cpu_end(VARIANT_PINNED, cpu, 1);
        alone += time_traffic(traffic, false);
    }
    tally_print_row(row->name, traffic->bytes);

    char name[64];
    snprintf(name, sizeof name, "%s/host-copy-alone", row->name);
    tally_print_figure(name, (double)traffic->bytes * settings.rounds / alone / 1e9, "GB/s");
}

void ceiling_run(const struct row *row)
{
    /* In huge pages, as the library's pool is. */
    struct traffic traffic = {.bytes = shape_bytes(row->shape)};
    if (posix_memalign((void **)&traffic.to, HUGE_PAGE, traffic.bytes) != 0)
        errx(1, "cannot allocate %zu MiB of host memory", traffic.bytes / MIB);
    madvise(traffic.to, traffic.bytes, MADV_HUGEPAGE);

    unsigned spare = crowd_usable_cpus() - 1;
    unsigned count = spare > MAX_MOVERS ? MAX_MOVERS : spare ? spare : 1;
    pthread_t movers[MAX_MOVERS];
    pthread_barrier_init(&traffic.barrier, NULL, count + 1);
    for (unsigned i = 0; i < count; i++)
        if (pthread_create(&movers[i], NULL, move_pieces, &traffic) != 0)
            errx(1, "cannot start a thread");

    take_turns(row, &traffic);

    traffic.from = NULL;
    pthread_barrier_wait(&traffic.barrier);
    for (unsigned i = 0; i < count; i++)
        pthread_join(movers[i], NULL);
    pthread_barrier_destroy(&traffic.barrier);
    free(traffic.to);
}
