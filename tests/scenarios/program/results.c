/* Printing and checking what a scenario observes. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "scenario.h"

static atomic_bool missed;

void heading(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    printf("-- ");
    vprintf(format, arguments);
    printf("\n");
    va_end(arguments);
}

void observe(const char *label, long long value)
{
    printf("%s: %lld\n", label, value);
}

void expect(const char *label, long long value, long long expected)
{
    if (value == expected) {
        observe(label, value);
        return;
    }
    printf("%s: %lld, EXPECTED %lld\n", label, value, expected);
    missed = true;
}

void expect_host(const char *label, const void *host, size_t bytes, uint64_t seed)
{
    printf("%s, ", label);
    expect("bytes right", (long long)pattern_mismatch(host, bytes, seed), (long long)bytes);
}

/* The caller frees the result with cuMemFreeHost. */
static void *device_snapshot(CUdeviceptr device, size_t bytes)
{
    CUDA_CHECK(cu.CtxSynchronize());
    void *snapshot = cuda_pinned_alloc(bytes);
    CUDA_CHECK(cu.MemcpyDtoH(snapshot, device, bytes));
    return snapshot;
}

void device_read(void *to, CUdeviceptr from, size_t bytes)
{
    void *snapshot = device_snapshot(from, bytes);
    memcpy(to, snapshot, bytes);
    CUDA_CHECK(cu.MemFreeHost(snapshot));
}

void expect_device(const char *label, CUdeviceptr device, size_t bytes, uint64_t seed)
{
    void *snapshot = device_snapshot(device, bytes);
    expect_host(label, snapshot, bytes, seed);
    CUDA_CHECK(cu.MemFreeHost(snapshot));
}

void observe_device(const char *label, CUdeviceptr device, size_t bytes)
{
    void *snapshot = device_snapshot(device, bytes);
    observe(label, (long long)pattern_checksum(snapshot, bytes));
    CUDA_CHECK(cu.MemFreeHost(snapshot));
}

int results_status(void)
{
    return missed ? EXIT_FAILURE : EXIT_SUCCESS;
}

void require_failed(const char *condition, const char *file, int line)
{
    (void)fprintf(stderr, "%s:%d: %s failed (errno: %s)\n", file, line, condition, strerror(errno));
    exit(EXIT_FAILURE);
}
