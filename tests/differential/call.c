#include "call.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool call_tracing;
uint64_t call_program_seed;

static _Thread_local struct {
    bool is_program;
    const char *name;
    CUdeviceptr to, from;
} own;

void call_claim_thread(void)
{
    own.is_program = true;
}

void call_expect_host(CUdeviceptr to, CUdeviceptr from)
{
    own.to = to;
    own.from = from;
}

void call_begin(const char *name)
{
    own.name = name;
    trace("%s", name);
}

CUresult call_end(CUresult result)
{
    own.name = NULL;
    call_expect_host(0, 0);
    return result;
}

void call_require(CUresult result, const char *name)
{
    if (result != CUDA_SUCCESS)
        fail("%s returned %d", name, result);
}

bool call_is_added(const char *symbol, const void *host)
{
    if (!own.name)
        return !own.is_program;
    size_t length = strcspn(symbol, "_");
    bool same_name = strncmp(symbol, own.name, length) == 0 && own.name[length] == '\0';
    return !same_name || (cuda_address(host) != own.to && cuda_address(host) != own.from);
}

void trace(const char *format, ...)
{
    if (!call_tracing)
        return;
    char line[256];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    (void)fprintf(stderr, "[%p] %s\n", (void *)&own, line);
}

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)fflush(stdout);
    (void)fprintf(stderr, "program %" PRIu64 " failed: ", call_program_seed);
    (void)vfprintf(stderr, format, arguments);
    (void)fputc('\n', stderr);
    va_end(arguments);
    _exit(EXIT_FAILURE);
}

void *allocate(size_t bytes)
{
    void *memory = malloc(bytes);
    if (!memory)
        fail("no memory for %zu bytes", bytes);
    return memory;
}
