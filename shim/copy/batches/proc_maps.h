/* Asks the kernel which mapping an address lies in. Runs on the thread that uploads; no lock. */
#ifndef FEEDSHIM_COPY_BATCHES_PROC_MAPS_H
#define FEEDSHIM_COPY_BATCHES_PROC_MAPS_H

#include <stdbool.h>
#include <stdint.h>

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    uint64_t inode;
    bool is_readable;
    bool is_shared;
    char path[256];
};

/* Microseconds from Linux 6.11 on. Before that it has to read /proc/self/maps, which takes up to a
 * millisecond, and does so only if `may_be_slow`. False also for a path that does not fit. */
bool proc_maps_find(uint64_t address, bool may_be_slow, struct mapping *mapping);

/* Whether the kernel has turned out to lack the PROCMAP_QUERY ioctl of Linux 6.11. */
bool proc_maps_is_slow(void);

#endif
