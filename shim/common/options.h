/* The FEEDSHIM_* variables, parsed. */
#ifndef FEEDSHIM_COMMON_OPTIONS_H
#define FEEDSHIM_COMMON_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

#define OPTION_AUTO UINT64_MAX
#define OPTION_PATH_MAX 4096

enum mode {
    MODE_OFF,
    MODE_OBSERVE,
    MODE_ON,
    MODE_EAGER,
};

struct options {
    enum mode mode;
    uint64_t pool_size;        /* pinned bytes per GPU; 0: nothing is staged */
    uint64_t device_pool_size; /* or OPTION_AUTO; 0: no device staging */
    uint64_t threads;          /* workers beside the caller, or OPTION_AUTO */
    uint64_t min_copy;         /* or OPTION_AUTO */
    uint64_t chunk_size;       /* or OPTION_AUTO */
    uint64_t alloc_cache;      /* 0: off */
    bool batch_alias;
    char report[OPTION_PATH_MAX]; /* "stderr", "none" or a path pattern */
    char json[OPTION_PATH_MAX];   /* a path pattern, or empty */
    char trace[OPTION_PATH_MAX];  /* a path pattern, or empty */
};

/* The process's options, read from the environment on the first call, which also prints any
 * warnings. So call it only once the process is known to use CUDA. Thread-safe. */
const struct options *options_get(void);

#endif
