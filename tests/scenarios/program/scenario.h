/* What scenarios share. A scenario prints what it can observe, one "label: value" a line, and
 * nothing that varies between runs. The program exits with 1 if an expected value was missed. */
#ifndef FEEDSHIM_SCENARIOS_SCENARIO_H
#define FEEDSHIM_SCENARIOS_SCENARIO_H

#include <pthread.h>

#include "../../support/kernels.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define PAGE (64 * KIB) /* a multiple of every page size */
/* The stock driver takes this much of an async pageable upload without waiting for the stream. */
#define STOCK_BUFFER (2 * MIB)
#define LARGE (6 * MIB)
/* For what should happen at once. Only a failing scenario waits this long. */
#define PATIENCE (10 * SECONDS)
#define WORKER_NAME "feedshim-copy"

enum {
    OLD = 1, /* pattern seeds */
    NEW = 2,
};

struct scenario {
    const char *name;
    void (*run)(void); /* or else */
    void (*run_with)(int variant);
    int variant;
    bool starts_cuda; /* else main has called scenario_start */
};

/* Adds a file's scenarios to the program. */
#define REGISTER(list)                                                                             \
    __attribute__((constructor)) static void register_scenarios(void)                              \
    {                                                                                              \
        scenario_register(list, COUNT(list));                                                      \
    }
void scenario_register(const struct scenario *list, size_t count);

/* Device 0's primary context with its kernels, and a non-blocking stream in it. */
extern CUcontext primary;
extern struct kernels kernels;
extern CUstream stream;
void scenario_start(void);

/* results.c */
void heading(const char *format, ...) __attribute__((format(printf, 1, 2)));
void observe(const char *label, long long value);
void expect(const char *label, long long value, long long expected);
void expect_host(const char *label, const void *host, size_t bytes, uint64_t seed);
/* These three wait for the context, and read through pinned memory, which is never staged. */
void expect_device(const char *label, CUdeviceptr device, size_t bytes, uint64_t seed);
void device_read(void *to, CUdeviceptr from, size_t bytes);
void observe_device(const char *label, CUdeviceptr device, size_t bytes);
int results_status(void);
/* For the scenario's own set-up: exits if the condition fails. */
#define REQUIRE(condition) ((condition) ? (void)0 : require_failed(#condition, __FILE__, __LINE__))
_Noreturn void require_failed(const char *condition, const char *file, int line);

/* fixtures.c */
/* Pageable memory, with an inaccessible page before it and after its last page. */
char *host_map(size_t bytes);
char *host_with(size_t bytes, uint64_t seed);
/* Filled by a kernel; waits for it. */
CUdeviceptr device_with(size_t bytes, uint64_t seed);
/* From cuMemGetInfo, before which the library gives idle memory back. */
size_t available_bytes(void);

/* How long queued work keeps a stream busy: SCENARIO_HOLD_MS. No result may depend on it, but the
 * path that the library takes may. */
uint64_t hold_ns(void);
void sleep_ns(uint64_t ns);
/* Queues hold_ns() of work; the event follows it. */
CUevent keep_busy(CUstream busy);

/* Blocks the stream until the gate is opened. If a call in between waited for the stream, the
 * kernel has given up by then, and gate_open reports it. */
struct kernel_flag *gate_close(CUstream gated);
void gate_open(struct kernel_flag *gate);

struct copy {
    bool download;
    bool synchronous; /* then the stream is ignored */
    CUdeviceptr device;
    char *host;
    size_t bytes;
    CUstream stream;
};
CUresult copy_run(const struct cuda_api *api, struct copy copy);

/* One copy on a thread of its own. copy_start gives it hold_ns() / 2 to get inside the call. */
struct background_copy {
    struct copy copy;
    pthread_t thread;
    CUresult result;
};
void copy_start(struct background_copy *background);
CUresult copy_finish(struct background_copy *background);

/* Uploads LARGE bytes and downloads them again on the stream. Any thread may call it. */
bool round_trip(CUstream on, CUdeviceptr device, uint64_t seed);
/* A round trip on an idle stream and one behind work: each path of the engine. */
void copy_each_way(void);

/* The fake driver's function of this name in an ABI that the library does not know. */
void *future_function(const char *name);

pthread_t thread_start(void *(*function)(void *), void *argument);
/* Whether the caller is one of the library's workers. */
bool on_worker(void);
/* The child's exit status, or 128 plus its signal. */
int child_wait(int pid);

/* restrict.c: these last for the calling thread and the threads that it starts. */
void make_mincore_fatal(void);
void forbid_new_threads(void);
void forbid_populating_pages(void);
void forbid_process_vm_calls(void);

/* lazy_memory.c: memory that a signal handler fills with the pattern. */
char *host_lazily_filled(size_t bytes, uint64_t seed, bool file_grows);
void expect_no_faults_on_workers(void);

#endif
