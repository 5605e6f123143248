/* The program's own driver calls: checked, traced, and told apart from those the library adds. */
#ifndef FEEDSHIM_TESTS_DIFFERENTIAL_CALL_H
#define FEEDSHIM_TESTS_DIFFERENTIAL_CALL_H

#include "../support/cuda_api.h"

#define TRY_AS(name, call) (call_begin(name), call_end(call))
#define TRY(api, name, ...) TRY_AS("cu" #name, (api)->name(__VA_ARGS__))
#define MUST(api, name, ...) call_require(TRY(api, name, __VA_ARGS__), "cu" #name)
#define MUST_LAUNCH(call) call_require(TRY_AS("cuLaunchKernel", call), #call)

/* Set before any thread starts. */
extern bool call_tracing;
extern uint64_t call_program_seed;

void call_begin(const char *name);
CUresult call_end(CUresult result);
void call_require(CUresult result, const char *name);
/* The next call is a copy between these addresses, of which one is not the device's. */
void call_expect_host(CUdeviceptr to, CUdeviceptr from);
/* Whether a call that reached the driver is one that the program did not ask for. */
bool call_is_added(const char *symbol, const void *host);
/* Each thread of the program calls this first. */
void call_claim_thread(void);

__attribute__((format(printf, 1, 2))) void trace(const char *format, ...);
/* Names the program's seed and the thread's last steps, and exits with 1. */
__attribute__((format(printf, 1, 2))) _Noreturn void fail(const char *format, ...);
void *allocate(size_t bytes);

#endif
