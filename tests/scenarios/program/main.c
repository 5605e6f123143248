/* scenario NAME runs one scenario; scenario --list names them all. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "scenario.h"

#define MAX_SCENARIOS 256

CUcontext primary;
struct kernels kernels;
CUstream stream;

static const struct scenario *scenarios[MAX_SCENARIOS];
static size_t scenario_count;

void scenario_register(const struct scenario *list, size_t count)
{
    REQUIRE(scenario_count + count <= MAX_SCENARIOS);
    for (size_t i = 0; i < count; i++)
        scenarios[scenario_count++] = &list[i];
}

void scenario_start(void)
{
    primary = cuda_start(0);
    kernels_load(&kernels);
    kernels_warm(&kernels);
    stream = cuda_stream_create(CU_STREAM_NON_BLOCKING);
}

int main(int argc, char **argv)
{
    const char *name = argc == 2 ? argv[1] : "";
    /* Lines then survive a crash, and a forked child has none to repeat. */
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    if (strcmp(name, "--list") == 0) {
        for (size_t i = 0; i < scenario_count; i++)
            puts(scenarios[i]->name);
        return EXIT_SUCCESS;
    }
    for (size_t i = 0; i < scenario_count; i++) {
        if (strcmp(name, scenarios[i]->name) != 0)
            continue;
        if (!scenarios[i]->starts_cuda)
            scenario_start();
        if (scenarios[i]->run)
            scenarios[i]->run();
        else
            scenarios[i]->run_with(scenarios[i]->variant);
        return results_status();
    }
    (void)fprintf(stderr, "no scenario named '%s'\nusage: %s NAME | --list\n", name, argv[0]);
    return 2;
}
