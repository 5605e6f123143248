#include "copy/batches/proc_maps.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

/* The kernel's struct procmap_query, which older headers lack. */
struct map_query {
    uint64_t size, query_flags, address;
    uint64_t start, end, flags, page_size, file_offset, inode;
    uint32_t device_major, device_minor, name_size, build_id_size;
    uint64_t name, build_id;
};

#define MAP_QUERY _IOWR('f', 17, struct map_query)
#define MAP_QUERY_READABLE 0x1
#define MAP_QUERY_SHARED 0x8

static atomic_bool lacks_query;

bool proc_maps_is_slow(void)
{
    return lacks_query;
}

static bool ask_kernel(int maps, uint64_t address, struct mapping *mapping)
{
    struct map_query query = {.size = sizeof query,
                              .address = address,
                              .name_size = sizeof mapping->path,
                              .name = (uintptr_t)mapping->path};
    if (ioctl(maps, MAP_QUERY, &query) != 0) {
        if (errno != ENOENT && errno != ENAMETOOLONG && errno != E2BIG)
            lacks_query = true;
        return false;
    }
    mapping->start = query.start;
    mapping->end = query.end;
    mapping->file_offset = query.file_offset;
    mapping->inode = query.inode;
    mapping->is_readable = query.flags & MAP_QUERY_READABLE;
    mapping->is_shared = query.flags & MAP_QUERY_SHARED;
    return true;
}

/* The rest of a line, after its addresses: " rwxs offset major:minor inode   path". */
static bool parse_details(char *text, struct mapping *mapping)
{
    if (strlen(text) < sizeof " rwxs")
        return false;
    mapping->is_readable = text[1] == 'r';
    mapping->is_shared = text[4] == 's';
    mapping->file_offset = strtoull(text + 5, &text, 16);
    text = *text ? strchr(text + 1, ' ') : NULL;
    if (!text)
        return false;
    mapping->inode = strtoull(text, &text, 10);
    text += strspn(text, " ");
    size_t length = strcspn(text, "\n");
    if (length >= sizeof mapping->path)
        return false;
    memcpy(mapping->path, text, length);
    mapping->path[length] = '\0';
    return true;
}

static bool read_maps(FILE *maps, uint64_t address, struct mapping *mapping)
{
    char *line = NULL;
    size_t capacity = 0;
    bool found = false;
    while (getline(&line, &capacity, maps) > 0) {
        char *rest = NULL;
        mapping->start = strtoull(line, &rest, 16);
        mapping->end = strtoull(rest + 1, &rest, 16);
        if (mapping->end > address) {
            found = mapping->start <= address && parse_details(rest, mapping);
            break;
        }
    }
    free(line);
    return found;
}

bool proc_maps_find(uint64_t address, bool may_be_slow, struct mapping *mapping)
{
    /* Opened each time: the program may close a descriptor that we kept, and reuse its number. */
    FILE *maps = lacks_query && !may_be_slow ? NULL : fopen("/proc/self/maps", "re");
    if (!maps)
        return false;
    *mapping = (struct mapping){0};
    bool found = !lacks_query && ask_kernel(fileno(maps), address, mapping);
    if (!found && lacks_query && may_be_slow)
        found = read_maps(maps, address, mapping);
    (void)fclose(maps);
    return found;
}
