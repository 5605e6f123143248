/* Memory that only the copying thread may access: rights to a protection key are a thread's own. */
#include <string.h>
#include <sys/mman.h>

#include "scenario.h"

static char *behind_key(char *memory, int key)
{
    REQUIRE(pkey_mprotect(memory, LARGE, PROT_READ | PROT_WRITE, key) == 0);
    return memory;
}

static void memory_behind_a_key(void)
{
    void *(*volatile move)(void *, const void *, size_t) = memcpy;
    CUdeviceptr device = cuda_device_alloc(LARGE);
    char *pinned = cuda_pinned_alloc(LARGE);
    copy_each_way(); /* the workers start before the key exists */
    int key = pkey_alloc(0, 0);
    REQUIRE(key >= 0);
    char *source = behind_key(host_with(LARGE, NEW), key);
    char *back = behind_key(host_with(LARGE, OLD), key);
    expect("upload", cu.MemcpyHtoD(device, source, LARGE), CUDA_SUCCESS);
    expect("download", cu.MemcpyDtoH(back, device, LARGE), CUDA_SUCCESS);
    expect_host("downloaded", back, LARGE, NEW);
    move(pinned, source, LARGE);
    expect_host("pinned", pinned, LARGE, NEW);
    heading("other memory");
    copy_each_way();
}

static const struct scenario scenarios[] = {
    {"memory_behind_a_key", .run = memory_behind_a_key},
};
REGISTER(scenarios)
