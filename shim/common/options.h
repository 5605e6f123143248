/* The FEEDSHIM_* variables: one table for the library, the command's flags and the manual.
 * Any thread, no lock: the process's options are read once, under pthread_once, and never change.
 */
#ifndef FEEDSHIM_COMMON_OPTIONS_H
#define FEEDSHIM_COMMON_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/log.h"

#define OPTION_PREFIX "FEEDSHIM_"
#define OPTION_AUTO UINT64_MAX
#define OPTION_PATH_MAX 4096

// clang-format off

/* X(member, variable, type, default, least, most, help). The bounds apply to sizes and counts. A
 * default of "auto" is stored as OPTION_AUTO. */
#define OPTIONS(X)                                                                                 \
    X(mode, "MODE", MODE, "on", 0, 0,                                                              \
      "on: speed up and measure; observe: only measure; off: do nothing; "                         \
      "eager: as on, and async uploads return once their source is read")                          \
    X(pool_size, "POOL_SIZE", SIZE, "64M", 0, 1ULL << 40,                                          \
      "pinned host memory per GPU; 0: no copy is staged")                                          \
    X(device_pool_size, "DEVICE_POOL_SIZE", SIZE, "auto", 0, 1ULL << 40,                           \
      "most device memory used to upload behind a busy stream; 0: none")                           \
    X(threads, "THREADS", COUNT, "auto", 0, OPTION_THREADS_MAX,                                    \
      "copy workers beside the calling thread; with a number, feedshim never steps aside")         \
    X(min_copy, "MIN_COPY", SIZE, "auto", 0, 1ULL << 40,                                           \
      "smaller copies go straight to the driver")                                                  \
    X(chunk_size, "CHUNK_SIZE", SIZE, "auto", 256, 1ULL << 30,                                     \
      "size of one slot of the pinned pool")                                                       \
    X(alloc_cache, "ALLOC_CACHE", SIZE, "0", 0, 1ULL << 40,                                        \
      "freed cudaMalloc memory kept for reuse; 0: none")                                           \
    X(shared_memcpy, "SHARED_MEMCPY", SWITCH, "on", 0, 0,                                          \
      "share a large memcpy to or from pinned memory among the copy workers")                      \
    X(loader, "LOADER", LOADER, "on", 0, 0,                                                        \
      "on: speed up and measure PyTorch DataLoaders; observe: only measure them; off: neither")    \
    X(fetch, "FETCH", SWITCH, "on", 0, 0,                                                          \
      "speed up the library calls in a DataLoader's fetch, and decode its files ahead")            \
    X(loader_workers, "LOADER_WORKERS", WORKERS, "off", 0, OPTION_THREADS_MAX,                     \
      "add workers to DataLoaders; auto finds how many; random transforms get other numbers")      \
    X(report, "REPORT", DESTINATION, "stderr", 0, 0,                                               \
      "where the text report goes")                                                                \
    X(full_report, "FULL_REPORT", SWITCH, "off", 0, 0,                                             \
      "add the timeline and the counters of copies, calls and memory to the text report")          \
    X(json, "JSON", PATH, "none", 0, 0,                                                            \
      "file for the JSON report, kept current while the job runs")                                 \
    X(trace, "TRACE", PATH, "none", 0, 0,                                                          \
      "file for a Chrome trace of copies, waits and idle gaps")                                    \
    X(log, "LOG", LEVEL, "warn", 0, 0,                                                             \
      "which of feedshim's own messages reach stderr")                                             \
    X(run_dir, "RUN_DIR", INTERNAL, "", 0, 0,                                                      \
      "set by `feedshim run`: the folder in which it collects the job's reports")

// clang-format on

#define OPTION_THREADS_MAX 256

enum mode {
    MODE_OFF,
    MODE_OBSERVE,
    MODE_ON,
    MODE_EAGER,
};

enum option_type {
    OPTION_TYPE_MODE,
    OPTION_TYPE_LOADER, /* a mode, but never eager */
    OPTION_TYPE_LEVEL,
    OPTION_TYPE_SWITCH,
    OPTION_TYPE_SIZE,
    OPTION_TYPE_COUNT,
    OPTION_TYPE_WORKERS, /* a count for which "auto" is not the default */
    OPTION_TYPE_PATH,
    OPTION_TYPE_DESTINATION,
    OPTION_TYPE_INTERNAL, /* from the command to the library: taken literally, and has no flag */
};

typedef enum mode option_value_MODE;
typedef enum mode option_value_LOADER;
typedef enum log_level option_value_LEVEL;
typedef bool option_value_SWITCH;
typedef uint64_t option_value_SIZE;
typedef uint64_t option_value_COUNT;
typedef uint64_t option_value_WORKERS;
typedef char option_value_PATH[OPTION_PATH_MAX];        /* a path pattern, or empty */
typedef char option_value_DESTINATION[OPTION_PATH_MAX]; /* "stderr", "none" or a path pattern */
typedef char option_value_INTERNAL[OPTION_PATH_MAX];

#define OPTION_MEMBER(member, variable, type, ...) option_value_##type member;
struct options {
    OPTIONS(OPTION_MEMBER)
};
#undef OPTION_MEMBER

/* The process's options, read from the environment on the first call, which also prints any
 * warnings. So call it only once the process is known to use CUDA. */
const struct options *options_get(void);

/* Fills `options` from "NAME=value" strings, sets the log level, and warns of each bad value and
 * unknown name. */
void options_load(struct options *options, char *const *environment);

struct option_row {
    const char *name; /* with its prefix */
    enum option_type type;
    const char *default_text;
    const char *help;
    uint64_t least, most;
    size_t offset; /* in struct options */
};
extern const struct option_row option_rows[];
extern const size_t option_row_count;

/* The row whose name is nearest, ignoring case and the prefix; NULL if none is close. */
const struct option_row *option_suggest(const char *name);

/* What a row accepts, for help texts: "on|observe|off|eager", "SIZE", ... */
const char *option_syntax(const struct option_row *row);

struct option_error {
    char text[128]; /* the cause, without the name or the value: "it is negative" */
};

/* Stores one value in `options`; empty and "auto" mean the row's default. On failure it fills
 * `error` and leaves `options` alone. */
bool option_parse(const struct option_row *row, const char *text, struct options *options,
                  struct option_error *error);

#endif
