#include "copy/pools/aliases.h"

#include <sys/mman.h>

#include "common/lock.h"
#include "common/numbers.h"
#include "stats/records/process.h"

#define MOST_ALIASES 1024

static struct lock lock = LOCK_INITIALIZER(LOCK_ALIASES);
static struct alias {
    uint64_t start, id;
    size_t bytes;
    char *address;
} aliases[MOST_ALIASES];
static size_t count;

static struct alias *find(uint64_t start)
{
    for (size_t i = 0; i < count; i++)
        if (aliases[i].start == start)
            return &aliases[i];
    return NULL;
}

static void drop(struct alias *alias)
{
    if (alias) {
        munmap(alias->address, alias->bytes);
        *alias = aliases[--count];
    }
}

static struct alias *make(uint64_t start, size_t bytes, uint64_t id)
{
    if (count == MOST_ALIASES)
        return NULL;
    /* With an old size of 0, this maps the same pages again. It refuses private memory. */
    char *address = mremap(as_pointer(start), 0, bytes, MREMAP_MAYMOVE);
    if (address == MAP_FAILED)
        return NULL;
    madvise(address, bytes, MADV_DONTFORK);
    aliases[count] = (struct alias){start, id, bytes, address};
    return &aliases[count++];
}

char *aliases_get(uint64_t start, size_t bytes, uint64_t id, bool *is_new)
{
    if (!process_is_original())
        return NULL;
    lock_take(&lock);
    struct alias *alias = find(start);
    *is_new = !alias || alias->id != id || alias->bytes < bytes;
    if (*is_new) {
        drop(alias);
        alias = make(start, bytes, id);
    }
    char *address = alias ? alias->address : NULL;
    lock_release(&lock);
    return address;
}

void aliases_drop(uint64_t start)
{
    if (!process_is_original())
        return;
    lock_take(&lock);
    drop(find(start));
    lock_release(&lock);
}
