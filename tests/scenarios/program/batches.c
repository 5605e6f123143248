/* Uploads from shared memory, as PyTorch's DataLoader workers hand their batches over. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "scenario.h"

#define TORCH_PREFIX "/dev/shm/torch_"
#define READ_WRITE (PROT_READ | PROT_WRITE)

struct file {
    char path[64];
    int descriptor;
};

static struct file file_create(const char *prefix, size_t bytes)
{
    struct file file;
    (void)snprintf(file.path, sizeof file.path, "%s%d_XXXXXX", prefix, getpid());
    file.descriptor = mkstemp(file.path);
    REQUIRE(file.descriptor >= 0);
    expect("room for the file", posix_fallocate(file.descriptor, 0, (off_t)bytes), 0);
    return file;
}

/* `at` may be NULL. */
static char *file_map(const struct file *file, char *at, size_t bytes, int protection, int flags)
{
    char *mapping = mmap(at, bytes, protection, flags | (at ? MAP_FIXED : 0), file->descriptor, 0);
    REQUIRE(mapping != MAP_FAILED);
    return mapping;
}

/* Written through a mapping that is gone again, as a worker's is. */
static struct file file_with(const char *prefix, size_t bytes, uint64_t seed)
{
    struct file file = file_create(prefix, bytes);
    char *mapping = file_map(&file, NULL, bytes, READ_WRITE, MAP_SHARED);
    pattern_fill(mapping, bytes, seed);
    REQUIRE(munmap(mapping, bytes) == 0);
    return file;
}

static void file_forget(const struct file *file)
{
    REQUIRE(unlink(file->path) == 0 && close(file->descriptor) == 0);
}

/* A batch as the file_descriptor strategy gives it: mapped, with its name already gone. */
static char *batch_map(char *at, size_t bytes, int protection, int flags, uint64_t seed)
{
    struct file file = file_with(TORCH_PREFIX, bytes, seed);
    char *batch = file_map(&file, at, bytes, protection, flags);
    file_forget(&file);
    return batch;
}

static void expect_upload(const char *host, size_t bytes, uint64_t seed)
{
    CUdeviceptr device = cuda_device_alloc(bytes);
    expect("upload", cu.MemcpyHtoDAsync(device, host, bytes, stream), CUDA_SUCCESS);
    expect_device("destination", device, bytes, seed);
    CUDA_CHECK(cu.MemFree(device));
}

static int batch_mappings(void)
{
    char line[512];
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    REQUIRE(maps);
    while (fgets(line, sizeof line, maps))
        count += strstr(line, TORCH_PREFIX) != NULL;
    (void)fclose(maps);
    return count;
}

/* With no further CUDA call to prompt it. */
static void expect_batches_released(void)
{
    for (uint64_t waited = 0; waited < PATIENCE && batch_mappings() > 0; waited += MILLISECONDS)
        sleep_ns(MILLISECONDS);
    expect("batches still mapped", batch_mappings(), 0);
}

static void replaced_at_same_address(void)
{
    char *place = host_map(LARGE);
    for (uint64_t seed = 0; seed < 3; seed++)
        expect_upload(batch_map(place, LARGE, READ_WRITE, MAP_SHARED, seed), LARGE, seed);
    heading("replaced by anonymous memory");
    REQUIRE(mmap(place, LARGE, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
            place);
    pattern_fill(place, LARGE, 3);
    expect_upload(place, LARGE, 3);
    expect_batches_released();
}

/* The file_system strategy keeps the name. The batch starts behind a reference count. */
static void named_file(void)
{
    const size_t header = 64;
    struct file file = file_create(TORCH_PREFIX, header + LARGE);
    char *mapping = file_map(&file, NULL, header + LARGE, READ_WRITE, MAP_SHARED);
    pattern_fill(mapping + header, LARGE, NEW);
    expect_upload(mapping + header, LARGE, NEW);
    file_forget(&file);
}

static void uploaded_again(void)
{
    char *batch = batch_map(NULL, LARGE, READ_WRITE, MAP_SHARED, OLD);
    expect_upload(batch, LARGE, OLD);
    pattern_fill(batch, LARGE, NEW);
    expect_upload(batch, LARGE, NEW);
}

/* The first file goes on behind its mapping, so an alias of it would read wrong bytes. */
static void spans_two_mappings(void)
{
    char *place = batch_map(host_map(LARGE), LARGE, READ_WRITE, MAP_SHARED, OLD);
    batch_map(place + LARGE / 2, LARGE / 2, READ_WRITE, MAP_SHARED, OLD);
    pattern_fill(place, LARGE, NEW);
    expect_upload(place, LARGE, NEW);
}

static void private_mapping(void)
{
    char *batch = batch_map(NULL, LARGE, READ_WRITE, MAP_PRIVATE, OLD);
    pattern_fill(batch, LARGE, NEW);
    expect_upload(batch, LARGE, NEW);
    expect_host("source", batch, LARGE, NEW);
}

static void read_only_or_locked(int locked)
{
    char *batch = batch_map(NULL, LARGE, locked ? READ_WRITE : PROT_READ, MAP_SHARED, NEW);
    if (locked) /* LARGE fits the usual limit of 8 MiB once, but not twice */
        observe("mlock", mlock(batch, LARGE));
    expect_upload(batch, LARGE, NEW);
    expect_host("source", batch, LARGE, NEW);
    REQUIRE(munmap(batch, LARGE) == 0);
    expect_batches_released();
}

/* A mapping keeps its file's lock, so an alias would show here. */
static void other_file(int in_shared_memory)
{
    struct file file = file_with(in_shared_memory ? "/dev/shm/other_" : "torch_", LARGE, NEW);
    int second = open(file.path, O_RDONLY);
    char *mapping = file_map(&file, NULL, LARGE, READ_WRITE, MAP_SHARED);
    REQUIRE(second >= 0 && flock(file.descriptor, LOCK_EX) == 0);
    CUdeviceptr device = cuda_device_alloc(LARGE);
    expect("upload", cu.MemcpyHtoD(device, mapping, LARGE), CUDA_SUCCESS);
    REQUIRE(munmap(mapping, LARGE) == 0);
    file_forget(&file);
    expect("lock again", flock(second, LOCK_EX | LOCK_NB), 0);
    expect_device("destination", device, LARGE, NEW);
}

static void fork_after_batch(void)
{
    CUdeviceptr device = cuda_device_alloc(LARGE);
    char *batch = batch_map(NULL, LARGE, READ_WRITE, MAP_SHARED, NEW);
    expect("upload", cu.MemcpyHtoD(device, batch, LARGE), CUDA_SUCCESS);
    pid_t pid = fork();
    if (pid == 0)
        _exit(pattern_matches(batch, LARGE, NEW) ? batch_mappings() : 0);
    expect("batch mappings in the child", child_wait(pid), 1);
    expect_device("destination", device, LARGE, NEW);
}

static void without_procmap_query(void)
{
    forbid_procmap_query();
    expect_upload(batch_map(NULL, 6 * LARGE, READ_WRITE, MAP_SHARED, NEW), 6 * LARGE, NEW);
    spans_two_mappings();
    private_mapping();
}

/* Run where /dev/shm has room for just one batch. */
static void one_batch_at_a_time(void)
{
    CUdeviceptr device = cuda_device_alloc(LARGE);
    for (uint64_t seed = 0; seed < 4; seed++) {
        char *batch = batch_map(NULL, LARGE, READ_WRITE, MAP_SHARED, seed);
        expect("upload", cu.MemcpyHtoD(device, batch, LARGE), CUDA_SUCCESS);
        REQUIRE(munmap(batch, LARGE) == 0);
    }
    expect_device("destination", device, LARGE, 3);
}

static const struct scenario scenarios[] = {
    {"batch_replaced_at_same_address", .run = replaced_at_same_address},
    {"batch_in_named_file", .run = named_file},
    {"batch_uploaded_again", .run = uploaded_again},
    {"batch_spans_two_mappings", .run = spans_two_mappings},
    {"batch_private", .run = private_mapping},
    {"batch_read_only", .run_with = read_only_or_locked, .variant = false},
    {"batch_locked", .run_with = read_only_or_locked, .variant = true},
    {"batch_in_ordinary_file", .run_with = other_file, .variant = false},
    {"batch_in_other_shared_file", .run_with = other_file, .variant = true},
    {"batch_then_fork", .run = fork_after_batch},
    {"batch_without_procmap_query", .run = without_procmap_query},
    {"batch_one_at_a_time", .run = one_batch_at_a_time},
};
REGISTER(scenarios)
