/* Memory that the program's own fault handler fills, which is right only while one thread copies.
 */
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "scenario.h"

#define BLOCK (2 * MIB)

enum variant {
    FILE_GROWS = 1, /* SIGBUS past a file's end, else SIGSEGV */
    BEHIND_WORK = 2,
    DOWNLOAD = 4,
    OLD_KERNEL = 8,
    SANDBOX = 16,
};

static struct {
    char *memory;
    const char *content;
    int file;
    atomic_int faults_on_workers;
} lazy;

/* Opens a block, and only then fills it. */
static void fill_block(int signal, siginfo_t *fault, void *unused)
{
    (void)unused;
    size_t offset = (size_t)((char *)fault->si_addr - lazy.memory) / BLOCK * BLOCK;
    lazy.faults_on_workers += on_worker();
    if (signal == SIGBUS ? ftruncate(lazy.file, (off_t)(offset + BLOCK))
                         : mprotect(lazy.memory + offset, BLOCK, PROT_READ | PROT_WRITE))
        _exit(2);
    sleep_ns(5 * MILLISECONDS);
    for (size_t i = offset; i < offset + BLOCK; i += 4 * KIB)
        memcpy(lazy.memory + i, lazy.content + i, 4 * KIB);
}

static void handle_faults(int signal)
{
    struct sigaction action = {.sa_sigaction = fill_block, .sa_flags = SA_SIGINFO};
    REQUIRE(sigaction(signal, &action, NULL) == 0);
}

/* The first block is there already, so that a copy is under way when it meets the second. */
char *host_lazily_filled(size_t bytes, uint64_t seed, bool file_grows)
{
    lazy.content = host_with(bytes, seed);
    if (file_grows) {
        lazy.file = memfd_create("lazy", 0);
        REQUIRE(lazy.file >= 0 && ftruncate(lazy.file, BLOCK) == 0);
        lazy.memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, lazy.file, 0);
        REQUIRE(lazy.memory != MAP_FAILED);
    } else {
        lazy.memory = host_map(bytes);
        REQUIRE(mprotect(lazy.memory + BLOCK, bytes - BLOCK, PROT_NONE) == 0);
    }
    memcpy(lazy.memory, lazy.content, BLOCK);
    handle_faults(file_grows ? SIGBUS : SIGSEGV);
    return lazy.memory;
}

void expect_no_faults_on_workers(void)
{
    expect("faults handled on a worker", lazy.faults_on_workers, 0);
}

static void copy_lazy_memory(int variant)
{
    if (variant & SANDBOX)
        forbid_process_vm_calls();
    if (variant & OLD_KERNEL)
        forbid_populating_pages();
    bool download = variant & DOWNLOAD;
    struct copy copy = {.download = download,
                        .device = device_with(LARGE, download ? NEW : OLD),
                        .host =
                            host_lazily_filled(LARGE, download ? OLD : NEW, variant & FILE_GROWS),
                        .bytes = LARGE,
                        .stream = stream};
    if (variant & BEHIND_WORK)
        keep_busy(stream);
    expect("copy", copy_run(&cu, copy), CUDA_SUCCESS);
    expect_device("device", copy.device, LARGE, NEW);
    expect_host("host", copy.host, LARGE, NEW);
    expect_no_faults_on_workers();
    heading("with the handler still installed");
    copy_each_way();
}

static const struct scenario scenarios[] = {
    {"lazy_source", .run_with = copy_lazy_memory},
    {"lazy_source_behind_work", .run_with = copy_lazy_memory, .variant = BEHIND_WORK},
    {"lazy_source_in_growing_file", .run_with = copy_lazy_memory, .variant = FILE_GROWS},
    {"lazy_source_in_sandbox", .run_with = copy_lazy_memory, .variant = SANDBOX},
    {"lazy_destination_in_sandbox", .run_with = copy_lazy_memory, .variant = DOWNLOAD | SANDBOX},
    {"lazy_source_on_old_kernel", .run_with = copy_lazy_memory, .variant = OLD_KERNEL},
    {"lazy_destination", .run_with = copy_lazy_memory, .variant = DOWNLOAD},
    {"lazy_destination_on_old_kernel", .run_with = copy_lazy_memory,
     .variant = DOWNLOAD | OLD_KERNEL},
};
REGISTER(scenarios)
