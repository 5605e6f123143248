#include "world.h"

#include <ctype.h>
#include <dirent.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct world world;

void world_start(void)
{
    const char *mode = getenv("FEEDSHIM_MODE");
    int devices, pageable_access;
    call_claim_thread();
    call_tracing = getenv("DIFFERENTIAL_TRACE") != NULL;
    world.on_fake = cuda_is_fake();
    world.eager = mode && strcmp(mode, "eager") == 0;
    MUST(&cu, Init, 0);
    MUST(&cu, DeviceGetCount, &devices);
    MUST(&cu, DeviceGetAttribute, &pageable_access, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, 0);
    world.kernels_reach_host = world.on_fake && pageable_access;
    world.site_count = devices > 1 ? SITE_KINDS : SITE_OTHER_DEVICE;
    if (world.restraint.one_context)
        world.site_count = 1;
}

const struct site *world_site(size_t index)
{
    struct site *site = &world.sites[index];
    if (site->context)
        return site;
    site->device = index == SITE_OTHER_DEVICE;
    MUST(&cu, CtxSetCurrent, NULL);
    if (index == SITE_CREATED)
        MUST(&cu, CtxCreate, &site->context, 0, site->device);
    else
        MUST(&cu, DevicePrimaryCtxRetain, &site->context, site->device);
    MUST(&cu, CtxSetCurrent, site->context);
    kernels_load(&site->kernels);
    return site;
}

void world_drop(size_t index, bool resets)
{
    struct site *site = &world.sites[index];
    if (!site->context)
        return;
    if (index == SITE_CREATED) {
        MUST(&cu, CtxDestroy, site->context);
    } else {
        if (resets)
            MUST(&cu, DevicePrimaryCtxReset, site->device);
        MUST(&cu, DevicePrimaryCtxRelease, site->device);
    }
    site->context = NULL;
}

void world_stop(void)
{
    for (size_t i = 0; i < SITE_KINDS; i++)
        world_drop(i, false);
}

struct actor *world_new_actor(uint64_t seed)
{
    struct actor *actor = allocate(sizeof *actor);
    *actor = (struct actor){.random = seed,
                            .huge = world.huge,
                            .eager = world.eager,
                            .on_fake = world.on_fake,
                            .restraint = world.restraint,
                            .kernels_reach_host = world.kernels_reach_host};
    return actor;
}

struct fakecuda_usage world_usage(void)
{
    struct fakecuda_usage usage = {0};
    if (world.on_fake)
        ((fakecuda_get_usage_fn *)dlsym(cuda_load(), "fakecuda_get_usage"))(&usage);
    return usage;
}

long process_status(const char *field)
{
    char line[256];
    FILE *status = fopen("/proc/self/status", "re");
    while (status && fgets(line, sizeof line, status)) {
        if (strncmp(line, field, strlen(field)) == 0) {
            (void)fclose(status);
            return strtol(line + strlen(field), NULL, 10);
        }
    }
    fail("/proc/self/status has no %s", field);
}

long process_descriptors(void)
{
    long count = 0;
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        fail("cannot list /proc/self/fd: %m");
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

uint64_t number_argument(int count, char **arguments, int index, const char *usage)
{
    char *end = NULL;
    bool given = index < count && isdigit((unsigned char)arguments[index][0]);
    uint64_t number = given ? strtoull(arguments[index], &end, 10) : 0;
    if (!given || *end) {
        (void)fprintf(stderr, "usage: %s %s\n", arguments[0], usage);
        exit(2);
    }
    return number;
}
