/* isolation HOW LIBRARY CASE: a library that is kept from the program's global symbols makes one
 * driver call, beside the program's own copies and launches. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../versions/steps.h"
#include "hidden_calls.h"

static const char *chosen;

static bool is_case(const char *name)
{
    return strcmp(chosen, name) == 0;
}

static void *open_library(const char *how, const char *path)
{
    int mode =
        (strstr(how, "lazy") ? RTLD_LAZY : RTLD_NOW) | (strstr(how, "deep") ? RTLD_DEEPBIND : 0);
    if (strstr(how, "namespace"))
        return dlmopen(strstr(how, "new") ? LM_ID_NEWLM : LM_ID_BASE, path, mode);
    return dlopen(path, mode);
}

static void write_late(const struct hidden_calls *calls)
{
    CUDA_CHECK(kernel_spin(&kernels, NULL, HOLD));
    CUDA_CHECK(calls->queue(NULL, fill_source, NULL));
    upload_and_check();
}

static void capture(const struct hidden_calls *calls)
{
    CUstream stream = cuda_stream_create(CU_STREAM_NON_BLOCKING);
    CUgraph graph = NULL;
    CUDA_CHECK(kernel_spin(&kernels, stream, HOLD));
    CUDA_CHECK(calls->begin_capture(stream, 0));
    launch_while_capturing(stream);
    printf("end %d\n", cu.StreamEndCapture(stream, &graph));
}

void in_constructor(const struct hidden_calls *calls)
{
    if (is_case("constructor"))
        write_late(calls);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return EXIT_FAILURE;
    chosen = argv[3];
    if (!is_case("before_cuda") && !is_case("no_cuda"))
        start();
    void *library = open_library(argv[1], argv[2]);
    puts(library ? "opened" : dlerror());
    if (is_case("no_cuda"))
        return EXIT_SUCCESS;
    if (is_case("before_cuda"))
        start();
    if (is_case("writer") || is_case("before_cuda"))
        write_late(dlsym(library, "calls"));
    if (is_case("capture"))
        capture(dlsym(library, "calls"));
    upload_behind_kernel();
    return EXIT_SUCCESS;
}
