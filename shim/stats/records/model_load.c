#include "stats/records/model_load.h"

#include "common/clock.h"
#include "common/numbers.h"
#include "stats/records/allocations.h"
#include "stats/records/devices.h"
#include "stats/records/loaders.h"

#define SMALLEST_WEIGHTS MIB
#define MOST_LAUNCHES_BETWEEN 16 /* to convert or quantise a tensor */
/* Time between uploads counts as reading only as far as the bytes that follow can explain it. */
#define SLOWEST_READ_NS_PER_BYTE 20
#define MOST_SHRINKING 2 /* float32 may become bfloat16 on the GPU */

static _Atomic uint64_t loaded_bytes, load_ns, copy_ns, load_end_ns;
static _Atomic uint64_t latest_end_ns, latest_launches; /* of an upload; 0 after a download */
static _Atomic uint64_t unexplained_ns;

void model_load_note_copy(enum direction direction, uint64_t bytes, uint64_t start_ns,
                          uint64_t end_ns)
{
    if (bytes < SMALLEST_WEIGHTS || loaders_batches() > 0 ||
        relaxed_load(&loaded_bytes) + bytes > MOST_SHRINKING * allocations_device_bytes())
        return;
    uint64_t launches = devices_launches();
    uint64_t before_ns =
        atomic_exchange(&latest_end_ns, direction == DIRECTION_UPLOAD ? end_ns : 0);
    uint64_t between = excess_u64(launches, atomic_exchange(&latest_launches, launches));
    uint64_t pause_ns = atomic_exchange(&unexplained_ns, 0);
    if (direction != DIRECTION_UPLOAD || between > MOST_LAUNCHES_BETWEEN)
        return;
    pause_ns += before_ns ? excess_u64(start_ns, before_ns) : 0;
    uint64_t read_ns = min_u64(pause_ns, bytes * SLOWEST_READ_NS_PER_BYTE);
    uint64_t upload_ns = excess_u64(end_ns, max_u64(start_ns, before_ns)); /* threads overlap */
    relaxed_add(&unexplained_ns, pause_ns - read_ns);
    relaxed_add(&loaded_bytes, bytes);
    relaxed_add(&load_ns, read_ns + upload_ns);
    relaxed_add(&copy_ns, upload_ns);
    relaxed_store(&load_end_ns, end_ns);
}

void model_load_fill(struct report *report)
{
    uint64_t since_ns = excess_u64(clock_now_ns(), relaxed_load(&load_end_ns));
    report->model_load = (struct report_model_load){
        .bytes = relaxed_load(&loaded_bytes),
        .time_ns = relaxed_load(&load_ns),
        .copy_ns = relaxed_load(&copy_ns),
        .end_ns = excess_u64(report->elapsed_ns, since_ns),
    };
}
