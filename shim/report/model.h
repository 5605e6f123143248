/* One process's report as plain data, of fixed size and without pointers, and figures derived
 * from it. The functions touch only their arguments: any thread, no lock.
 *
 * The field lists make the structs here and the tables in schema.c. So a new row is written to
 * JSON, read back and merged with no more code; filling it in and showing it in the text report
 * are separate edits. Times are nanoseconds here and seconds in JSON.
 *
 * The window is the time from the first kernel launch to the end of the last GPU work. The
 * relations noted between fields are those that the library aims to write. A report read from a
 * file is checked only for types and ranges, so code that takes one must not rely on them. */
#ifndef FEEDSHIM_REPORT_MODEL_H
#define FEEDSHIM_REPORT_MODEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/options.h"
#include "report/kinds.h"

#define REPORT_SCHEMA 1
#define REPORT_DEVICES 16
#define REPORT_GAPS 8
#define REPORT_SITES 24
#define REPORT_HOST_FUNCTIONS 24
#define REPORT_LOADERS 12
#define REPORT_FUNCTIONS 4 /* of one loader */
#define REPORT_BINS 128
#define REPORT_NAME_SIZE 96
#define REPORT_WHERE_SIZE 192
#define REPORT_UNSET UINT64_MAX /* in an OPTIONAL field; null in JSON; equals OPTION_AUTO */

/* Buffers of these sizes hold one process's report, with every list and name full. */
#define REPORT_TEXT_SIZE 16384
#define REPORT_JSON_SIZE 262144

/* X(name, JSON key, text): what the thread that gives the GPU its work was doing while the GPU
 * sat idle. */
#define IDLE_CAUSES(X)                                                                             \
    X(CAUSE_UPLOAD, "upload", "upload")                                                            \
    X(CAUSE_DOWNLOAD, "download", "download")                                                      \
    X(CAUSE_ALLOCATION, "allocation", "allocation")                                                \
    X(CAUSE_HOST_WAITING, "host_waiting", "host waiting")                                          \
    X(CAUSE_HOST_RUNNING, "host_running", "host running")

#define IDLE_CAUSE_NAME(name, key, text) name,
enum cause {
    IDLE_CAUSES(IDLE_CAUSE_NAME) CAUSE_COUNT,
    CAUSE_SYNC = CAUSE_COUNT, /* for sites only: a synchronisation */
};
#undef IDLE_CAUSE_NAME

/* Every copy is in one class; see report_copy_class. */
enum copy_class {
    COPY_STAGED,   /* sped up */
    COPY_PAGEABLE, /* left to the driver for any reason but the next two */
    COPY_PINNED,
    COPY_SMALL,
    COPY_CLASS_COUNT,
};

/* Rows are X(kind, member, JSON key). The kind gives the C type, the JSON form and how reports
 * merge: COUNT and NS add up, LEVEL keeps the largest, FLAG stays true if true in all, OPTIONAL
 * and NAME stay only if all agree, REASON is the first there is, and MODE is the first report's.
 * Lists and the timeline are merged by code of their own, in the command's job/merge.c.
 *
 * COUNT and NS only grow while a process runs, so `--since` subtracts them. GAUGE and NS_GAUGE add
 * up too, but describe one moment, so it does not. An NS_GAUGE with the key "steady_X" is the part
 * past warm-up of the X beside it. */
typedef uint64_t report_COUNT;
typedef uint64_t report_NS;
typedef uint64_t report_GAUGE;
typedef uint64_t report_NS_GAUGE;
typedef uint64_t report_LEVEL;
typedef uint64_t report_NS_LEVEL;
typedef uint64_t report_OPTIONAL; /* or REPORT_UNSET */
typedef bool report_FLAG;
typedef enum cause report_CAUSE;
typedef enum mode report_MODE;
typedef char report_NAME[REPORT_NAME_SIZE]; /* any bytes, terminated */
typedef char report_WHERE[REPORT_WHERE_SIZE];
typedef char report_REASON[REPORT_WHERE_SIZE]; /* null in JSON if empty */
#define REPORT_MEMBER(kind, member, key) report_##kind member;

#define REPORT_TALLY_FIELDS(X)                                                                     \
    X(COUNT, count, "count")                                                                       \
    X(COUNT, bytes, "bytes")
struct report_tally {
    REPORT_TALLY_FIELDS(REPORT_MEMBER)
};

#define REPORT_COPIES_FIELDS(X)                                                                    \
    REPORT_TALLY_FIELDS(X)                                                                         \
    X(NS, queue_wait_ns, "queue_wait_s") /* blocked behind the stream's earlier work */            \
    X(NS, transfer_ns, "transfer_s")     /* moving timed_bytes */                                  \
    X(COUNT, timed_bytes, "timed_bytes") /* less than bytes if some copies were not timed */       \
    X(NS, idle_ns, "idle_s")             /* this class's part of idle_by_cause */
struct report_copies {
    REPORT_COPIES_FIELDS(REPORT_MEMBER)
};

/* Gauges, since they describe the machine: a stretch of the run needs them as the whole does. */
#define REPORT_DIRECTION_FIELDS(X)                                                                 \
    X(GAUGE, stock_bytes, "stock_sample_bytes") /* copied by the driver, to time it */             \
    X(NS_GAUGE, stock_ns, "stock_sample_s")                                                        \
    X(LEVEL, stock_best_rate, "stock_best_bytes_per_s") /* of the fastest such sample */
struct report_direction {
    REPORT_DIRECTION_FIELDS(REPORT_MEMBER)
    struct report_copies classes[COPY_CLASS_COUNT];
    struct report_tally passed[PASS_REASON_COUNT];
};

#define REPORT_MEMORY_FIELDS(X)                                                                    \
    X(GAUGE, live_bytes, "live_bytes")                                                             \
    X(GAUGE, peak_bytes, "peak_bytes")
struct report_memory {
    REPORT_MEMORY_FIELDS(REPORT_MEMBER)
};

#define REPORT_ALLOCATIONS_FIELDS(X)                                                               \
    X(COUNT, count, "count")                                                                       \
    X(COUNT, frees, "frees")                                                                       \
    X(NS, time_ns, "seconds") /* in allocating and freeing calls */                                \
    REPORT_MEMORY_FIELDS(X)
struct report_allocations {
    REPORT_ALLOCATIONS_FIELDS(REPORT_MEMBER)
};

/* idle_after_ns estimates the idle time that waiting for the GPU caused. A thread that blocked for
 * 5 ms in a synchronisation or a small copy would otherwise have been 5 ms ahead of the GPU, so up
 * to 5 ms of the idle time that follows counts, as does any inside the synchronisation. It is a
 * part of the two host causes, not an addition to them. */
#define REPORT_SYNC_FIELDS(X)                                                                      \
    X(COUNT, count, "count")                                                                       \
    X(NS, blocked_ns, "blocked_s")                                                                 \
    X(NS, idle_after_ns, "idle_after_s")
struct report_sync {
    REPORT_SYNC_FIELDS(REPORT_MEMBER)
};

#define REPORT_DEVICE_FIELDS(X)                                                                    \
    X(LEVEL, ordinal, "ordinal")                                                                   \
    X(NAME, name, "name")                                                                          \
    X(NAME, uuid, "uuid") /* "GPU-...", as nvidia-smi and DCGM write it; or empty */               \
    X(NS, window_ns, "window_s")                                                                   \
    X(NS, idle_ns, "idle_s")
struct report_device {
    REPORT_DEVICE_FIELDS(REPORT_MEMBER)
    uint64_t idle_by_cause[CAUSE_COUNT];
};

#define REPORT_GAP_FIELDS(X)                                                                       \
    X(NS_LEVEL, start_ns, "start_s") /* from the start of the window */                            \
    X(NS_LEVEL, length_ns, "length_s")                                                             \
    X(CAUSE, cause, "cause") /* of the largest part of the gap */
struct report_gap {
    REPORT_GAP_FIELDS(REPORT_MEMBER)
};

/* One place and one cause. Both times are estimates for the whole run, scaled up from samples.
 * `library` is the innermost file that the user's line had called into, if any, such as
 * ".../torch/autograd/graph.py" or "libmpi.so.40": it tells a collective from a slow loader. */
#define REPORT_SITE_FIELDS(X)                                                                      \
    X(WHERE, where, "where") /* "/path/train.py:41" or "symbol+0x1c (program)" */                  \
    X(NAME, library, "library")                                                                    \
    X(CAUSE, cause, "cause")                                                                       \
    X(NS, idle_ns, "idle_s")  /* for CAUSE_SYNC, its part of sync.idle_after_ns */                 \
    X(NS, time_ns, "seconds") /* spent there, whether the GPU was idle or not */                   \
    X(NS_GAUGE, steady_idle_ns, "steady_idle_s") /* the parts of those two past warm-up */         \
    X(NS_GAUGE, steady_time_ns, "steady_seconds")                                                  \
    X(NS, own_idle_ns, "own_idle_s") /* of idle_ns: not in launches, a DataLoader or a task */     \
    X(NS_GAUGE, steady_own_idle_ns, "steady_own_idle_s")
struct report_site {
    REPORT_SITE_FIELDS(REPORT_MEMBER)
};

/* Idle time of the two host causes under one of the user's lines, as in `sites`. */
#define REPORT_HOST_TIME_FIELDS(X)                                                                 \
    X(WHERE, where, "where")                                                                       \
    X(NS, idle_ns, "idle_s")                                                                       \
    X(NS_GAUGE, steady_idle_ns, "steady_idle_s")

/* A library's Python function, with the time in which it was the innermost one: its own code, and
 * the C code that it called. A task is listed in place of the functions that it ran. */
#define REPORT_HOST_FUNCTION_FIELDS(X)                                                             \
    X(NAME, name, "name") /* "Linear.forward (torch/nn/modules/linear.py)", or a task's text */    \
    REPORT_HOST_TIME_FIELDS(X)
struct report_host_function {
    REPORT_HOST_FUNCTION_FIELDS(REPORT_MEMBER)
};

/* X(name, JSON key, text): host work that is recognised, whichever line it interrupts. */
#define HOST_TASKS(X)                                                                              \
    X(TASK_COLLECTION, "garbage_collection", "garbage collection")                                 \
    X(TASK_COMPILATION, "compilation", "compilation")                                              \
    X(TASK_GIL_WAIT, "gil_wait", "waiting for the GIL")                                            \
    X(TASK_CHECKPOINT, "checkpoint", "saving a checkpoint")                                        \
    X(TASK_LOADING, "loading", "loading saved tensors")

#define HOST_TASK_NAME(name, key, text) name,
enum host_task {
    HOST_TASKS(HOST_TASK_NAME) TASK_COUNT,
    TASK_NONE = TASK_COUNT,
};
#undef HOST_TASK_NAME

/* The times are those under all lines; `where` is the costliest. */
struct report_task {
    REPORT_HOST_TIME_FIELDS(REPORT_MEMBER)
};

/* Large uploads with hardly a kernel between them, whose bytes stayed on the GPU. */
#define REPORT_MODEL_LOAD_FIELDS(X)                                                                \
    X(COUNT, bytes, "bytes")                                                                       \
    X(NS, time_ns, "seconds")    /* with the reading between the uploads */                        \
    X(NS, copy_ns, "copy_s")     /* the uploads' part of that */                                   \
    X(NS_GAUGE, end_ns, "end_s") /* from the start of the process */
struct report_model_load {
    REPORT_MODEL_LOAD_FIELDS(REPORT_MEMBER)
};

/* The moment of the report, which shows a stalled job. All is empty before the first kernel. */
#define REPORT_NOW_FIELDS(X)                                                                       \
    X(NS_LEVEL, quiet_ns, "quiet_s")                 /* since any GPU last had work */             \
    X(LEVEL, last_work_unix_ms, "last_work_unix_ms") /* the wall clock then */                     \
    X(NAME, state, "state")       /* of the feeding thread: a cause's key, or "sync" */            \
    X(WHERE, where, "where")      /* its line, as in `sites`; empty if unknown */                  \
    X(NAME, function, "function") /* under that line, as in `host_functions`; or empty */
struct report_now {
    REPORT_NOW_FIELDS(REPORT_MEMBER)
};

#define REPORT_FUNCTION_FIELDS(X)                                                                  \
    X(NAME, name, "name") /* "Image.resize (Image.py)" */                                          \
    X(COUNT, samples, "samples")
struct report_function {
    REPORT_FUNCTION_FIELDS(REPORT_MEMBER)
};

#define REPORT_LOADER_TOTALS(X)                                                                    \
    X(COUNT, epochs, "epochs")                                                                     \
    X(COUNT, finished_epochs, "finished_epochs")                                                   \
    X(COUNT, batches, "batches")                                                                   \
    X(NS, loop_ns, "loop_s")             /* the loop's waits, and its work on the batches */       \
    X(NS, wait_ns, "wait_s")             /* the loop's, in iter() and next() */                    \
    X(NS, start_wait_ns, "start_wait_s") /* of that, up to each epoch's first batch */             \
    X(NS, end_wait_ns, "end_wait_s")     /* and after its last, while the workers end */           \
    X(NS, idle_ns, "idle_s")             /* of that, with the GPU idle */                          \
    X(NS, sampler_ns, "sampler_s")       /* of wait_ns, drawing indices */                         \
    X(NS, gpu_ns, "gpu_s")               /* of loop_ns, with the GPU computing */                  \
    X(NS, copy_idle_ns, "copy_idle_s")   /* and with it idle in copies */                          \
    X(COUNT, launches, "launches")       /* within loop_ns */                                      \
    X(COUNT, fetches, "fetches")         /* in workers or, with none, in the loop */               \
    X(NS, fetch_ns, "fetch_s")                                                                     \
    X(NS, fetch_cpu_ns, "fetch_cpu_s")                                                             \
    X(NS, fetch_decode_wait_ns, "fetch_decode_wait_s") /* for feedshim's threads to decode */      \
    X(NS, ahead_cpu_ns, "ahead_cpu_s")                 /* of those threads */                      \
    X(NS, fetch_no_core_ns, "fetch_no_core_s")         /* ready to run, with no core free */       \
    X(NS, fetch_helper_cpu_ns, "fetch_helper_cpu_s")   /* of fetch_cpu_ns, on other threads */     \
    X(COUNT, slow_fetches, "slow_fetches")             /* five times as long as the usual one */   \
    X(NS, slow_fetch_ns, "slow_fetch_s")                                                           \
    X(COUNT, busiest_worker_fetches, "busiest_worker_fetches")                                     \
    X(COUNT, pickled_bytes, "pickled_bytes") /* of batches whose pickle is long */                 \
    X(NS, unpickle_ns, "unpickle_s")                                                               \
    X(NS, pin_ns, "pin_s") /* pinning the batches of workers */
struct report_loader_totals {
    REPORT_LOADER_TOTALS(REPORT_MEMBER)
};

/* The samples of a loader on which each shortcut ran. */
#define REPORT_SHORTCUTS(X)                                                                        \
    X(COUNT, decode_ahead, "samples_decode_ahead")                                                 \
    X(COUNT, read_ahead, "samples_read_ahead")                                                     \
    X(COUNT, resize, "samples_resize")                                                             \
    X(COUNT, crop, "samples_crop")                                                                 \
    X(COUNT, color, "samples_color")                                                               \
    X(COUNT, to_tensor, "samples_to_tensor")                                                       \
    X(COUNT, stack, "samples_stack")                                                               \
    X(COUNT, gather, "samples_gather")

/* A PyTorch DataLoader, or several that look alike. shim/dataloader sets these by their keys. */
#define REPORT_LOADER_FIELDS(X)                                                                    \
    X(WHERE, where, "where")           /* the user's line that iterates over it */                 \
    X(NAME, dataset, "dataset")        /* its class */                                             \
    X(NAME, sampler, "sampler")        /* its class */                                             \
    X(FLAG, no_grad, "no_grad")        /* the loop runs without gradients */                       \
    X(LEVEL, batch_size, "batch_size") /* 0: unknown */                                            \
    X(FLAG, pin_memory, "pin_memory")                                                              \
    X(FLAG, persistent_workers, "persistent_workers")                                              \
    X(FLAG, worker_init_fn, "worker_init_fn") /* it has one */                                     \
    X(FLAG, iterable, "iterable")                                                                  \
    X(LEVEL, workers, "workers") /* as the script asked */                                         \
    X(LEVEL, workers_used, "workers_used")                                                         \
    X(LEVEL, workers_in_vain, "workers_in_vain") /* so many were no faster than the first */       \
    X(LEVEL, worker_bytes, "worker_bytes")       /* the first worker's private memory */           \
    X(LEVEL, worker_copied_bytes, "worker_copied_bytes") /* of that, copies of inherited pages */  \
    X(NS_GAUGE, step_median_ns, "step_median_s")         /* after warm-up */                       \
    X(NS_GAUGE, step_p95_ns, "step_p95_s")                                                         \
    X(FLAG, inspected, "inspected") /* all that the dataset holds was read, for the next six */    \
    X(REASON, generator_at, "generator_at") /* paths, as in "dataset.rng" */                       \
    X(REASON, handle_at, "handle_at")                                                              \
    X(REASON, cuda_at, "cuda_at")                                                                  \
    X(REASON, state_at, "state_at") /* what a fetch assigns to */                                  \
    X(FLAG, unsharded, "unsharded")                                                                \
    X(REASON, auto_refusal, "auto_refusal")                                                        \
    X(COUNT, cuda_fetches, "cuda_fetches") /* the loop's own that launched or copied */            \
    X(REASON, left_alone, "left_alone")                                                            \
    X(REASON, caveat, "caveat")                                                                    \
    X(LEVEL, cpus, "cpus") /* that the process can fairly keep busy */                             \
    REPORT_LOADER_TOTALS(X)                                                                        \
    X(COUNT, function_samples, "function_samples") /* the whole, of which `functions` is part */   \
    X(COUNT, pinned_bytes, "pinned_bytes")         /* by the copy threads */                       \
    X(COUNT, handed_over, "handed_over")           /* batches that came feedshim's way */          \
    X(COUNT, blocks_made, "blocks_made")                                                           \
    X(COUNT, blocks_reused, "blocks_reused")                                                       \
    X(COUNT, samples, "samples") /* in fetches that could take shortcuts */                        \
    REPORT_SHORTCUTS(X)                                                                            \
    X(REASON, shortcut_off, "shortcut_off")
struct report_loader {
    REPORT_LOADER_FIELDS(REPORT_MEMBER)
    struct report_loader_totals steady; /* within the report's `steady` */
    size_t function_count;
    struct report_function functions[REPORT_FUNCTIONS]; /* most samples first */
};

/* A part of the window that lasts to its end. The totals mean what the report's own do. */
#define REPORT_PERIOD_TOTALS(X)                                                                    \
    X(NS, window_ns, "window_s")                                                                   \
    X(NS, unmeasured_ns, "unmeasured_s")                                                           \
    X(COUNT, samples, "samples")                                                                   \
    X(COUNT, launches, "launches")                                                                 \
    X(COUNT, frees, "frees") /* of any kind of allocation */                                       \
    X(COUNT, steps, "steps") /* the batches of report_step_loader */
#define REPORT_PERIOD_FIELDS(X)                                                                    \
    X(FLAG, settled, "settled")                                                                    \
    X(NS_GAUGE, start_ns, "start_s") /* from the start of the window */                            \
    REPORT_PERIOD_TOTALS(X)                                                                        \
    X(NS_GAUGE, step_median_ns, "step_median_s")                                                   \
    X(NS_GAUGE, step_p95_ns, "step_p95_s")
struct report_period {
    REPORT_PERIOD_FIELDS(REPORT_MEMBER)
    uint64_t idle_by_cause[CAUSE_COUNT];
    struct report_copies copies[DIRECTION_COUNT][COPY_CLASS_COUNT];
    struct report_sync sync;
};

/* As in struct options: REPORT_UNSET is auto. */
#define REPORT_OPTIONS_FIELDS(X)                                                                   \
    X(OPTIONAL, pool_size, "pool_size")                                                            \
    X(OPTIONAL, device_pool_size, "device_pool_size")                                              \
    X(OPTIONAL, threads, "threads")                                                                \
    X(OPTIONAL, min_copy, "min_copy")                                                              \
    X(OPTIONAL, alloc_cache, "alloc_cache")                                                        \
    X(MODE, loader, "loader")                                                                      \
    X(OPTIONAL, loader_workers, "loader_workers")
struct report_options {
    REPORT_OPTIONS_FIELDS(REPORT_MEMBER)
    bool batch_alias; /* true only in reports saved before 0.3.0 */
};

/* Bin i covers [i, i + 1) * bin_ns of the window; those past its end are ignored. */
struct report_timeline {
    uint64_t bin_ns;
    uint64_t idle_ns[CAUSE_COUNT][REPORT_BINS];
};

#define REPORT_FIELDS(X)                                                                           \
    X(GAUGE, process_count, "process_count") /* more than 1 in a merged report */                  \
    X(LEVEL, pid, "pid")                                                                           \
    X(OPTIONAL, rank, "rank")                                                                      \
    X(NAME, host, "host")                                                                          \
    X(NAME, program, "program") /* base names, never arguments */                                  \
    X(NAME, script, "script")   /* or empty */                                                     \
    X(FLAG, complete, "complete")                                                                  \
    X(REASON, stood_down, "stood_down") /* the function or library that ended the measuring */     \
    X(MODE, mode, "mode")                                                                          \
    X(LEVEL, started_unix_ms, "started_unix_ms") /* wall clock when the process started */         \
    X(NS_GAUGE, elapsed_ns, "elapsed_s")         /* from then to this report */                    \
    X(NS_GAUGE, startup_ns, "startup_s")         /* from then to the first kernel */               \
    X(NS, window_ns, "window_s")                 /* first kernel to last GPU work, or 0 */         \
    X(NS, unmeasured_ns, "unmeasured_s")         /* of the window, with sampling paused */         \
    X(COUNT, samples, "samples")                 /* taken inside the window */                     \
    X(COUNT, launches, "launches")                                                                 \
    X(LEVEL, workers, "workers")                   /* copy threads, besides the caller */          \
    X(LEVEL, link_bytes_per_s, "link_bytes_per_s") /* PCIe payload rate; 0: unknown */

/* The sums of a large job can outgrow 64 bits. Its times, or its counts but for process_count, are
 * then held without this many last digits, which JSON gets back as zeros. Otherwise both are 0. */
struct report_scale {
    int time_digits, count_digits;
};

struct report {
    REPORT_FIELDS(REPORT_MEMBER)
    struct report_scale scale;
    struct report_options options;
    /* Their sum is the idle time, at most window_ns. With several GPUs this, the timeline and the
     * other idle times outside `devices` are the mean over the GPUs. */
    uint64_t idle_by_cause[CAUSE_COUNT];
    struct report_direction directions[DIRECTION_COUNT];
    struct report_tally engine[ENGINE_EVENT_COUNT];
    struct report_allocations allocations[ALLOC_KIND_COUNT];
    struct report_memory own_memory[OWN_MEMORY_COUNT];
    struct report_sync sync;
    struct report_timeline timeline;
    struct report_period steady; /* after warm-up; read it through period.h */
    struct report_now now;
    struct report_model_load model_load;
    struct report_task tasks[TASK_COUNT];
    size_t device_count, gap_count, site_count, host_function_count, loader_count;
    struct report_device devices[REPORT_DEVICES];
    struct report_gap gaps[REPORT_GAPS];    /* the longest, longest first */
    struct report_site sites[REPORT_SITES]; /* the costliest, in any order */
    struct report_host_function host_functions[REPORT_HOST_FUNCTIONS]; /* the costliest */
    struct report_loader loaders[REPORT_LOADERS];
};

/* An empty report of one process without a rank, with this mode and these options. */
void report_init(struct report *report, const struct options *options);

enum copy_class report_copy_class(enum pass_reason reason);
uint64_t report_idle_ns(const struct report *report);
double report_idle_share(const struct report *report);
/* The share of the `slice`th of `slices` equal parts of the window that was idle for `cause`. */
double report_slice_share(const struct report *report, enum cause cause, size_t slice,
                          size_t slices);
/* A guess from the names of the program and the script. */
bool report_is_python(const struct report *report);
bool report_is_pytorch(const struct report *report);
bool report_only_observes_loaders(const struct report *report);
size_t report_bins_used(const struct report *report);
/* Reports from before 0.3.0 lack a loader's `gpu_ns`, `finished_epochs` and the like. */
bool report_loop_is_measured(const struct report_loader *loader);
/* Renames the last entry of a full list, which also counts the loaders that found no room. */
void report_note_further_loaders(struct report *report);
/* Adds the samples to those of the same name, and keeps the functions that have the most. */
void report_add_function(struct report_loader *loader, const struct report_function *function);
/* Whether the line had called into a library that may wait for other ranks, going by its name. */
bool report_site_is_collective(const struct report_site *site);
/* Bytes per second, or 0 if nothing was timed. */
double report_rate(const struct report_copies *copies);
/* The same for pageable copies that the driver made, the timing samples included. */
double report_stock_rate(const struct report_direction *direction);
/* Bytes left to the driver for `reason`, in both directions. */
uint64_t report_passed_bytes(const struct report *report, enum pass_reason reason);
/* The sum over a direction's classes. */
struct report_copies report_all_copies(const struct report_direction *direction);
/* The sum over the kinds of allocation. Its peak_bytes adds peaks that need not have coincided. */
struct report_allocations report_all_allocations(const struct report *report);

#endif
