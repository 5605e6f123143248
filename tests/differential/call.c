#include "call.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RECENT_LINES 16
#define LINE_BYTES 160

bool call_tracing;
uint64_t call_program_seed;

static _Thread_local struct {
    bool is_program;
    const char *name;
    CUdeviceptr to, from;
    size_t line_count;
    char recent[RECENT_LINES][LINE_BYTES];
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
    char *line = own.recent[own.line_count++ % RECENT_LINES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, LINE_BYTES, format, arguments);
    va_end(arguments);
    if (call_tracing)
        (void)fprintf(stderr, "[%p] %s\n", (void *)&own, line);
}

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)fflush(stdout);
    (void)fprintf(stderr, "program %" PRIu64 " failed: ", call_program_seed);
    (void)vfprintf(stderr, format, arguments);
    va_end(arguments);
    (void)fputs("\nthe thread's last steps:\n", stderr);
    size_t first = own.line_count > RECENT_LINES ? own.line_count - RECENT_LINES : 0;
    for (size_t i = first; i < own.line_count; i++)
        (void)fprintf(stderr, "    %s\n", own.recent[i % RECENT_LINES]);
    _exit(EXIT_FAILURE);
}

void *allocate(size_t bytes)
{
    void *memory = malloc(bytes);
    if (!memory)
        fail("no memory for %zu bytes", bytes);
    return memory;
}
