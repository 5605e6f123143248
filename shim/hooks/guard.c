#include "hooks/guard.h"

#include "common/lock.h"
#include "common/text.h"
#include "hooks/names.h"
#include "hooks/stand_down.h"

extern char guard_entries[GUARD_COUNT][GUARD_ENTRY_SIZE];
void *guard_called(unsigned index);

/* A guard is constant once it has been handed out. */
static struct guard {
    void *function;
    char name[NAMES_SIZE];
} guards[GUARD_COUNT];
static struct lock lock = LOCK_INITIALIZER(LOCK_DRIVER_TABLE);

void *guard_wrap(const char *name, void *function)
{
    lock_take(&lock);
    size_t index = 0;
    while (index < GUARD_COUNT && guards[index].function && guards[index].function != function)
        index++;
    if (index < GUARD_COUNT && !guards[index].function) {
        guards[index].function = function;
        text_set(guards[index].name, sizeof guards[index].name, name);
    }
    lock_release(&lock);
    if (index < GUARD_COUNT)
        return guard_entries[index];
    stand_down(name);
    return function;
}

/* Called by guard_entry.S, which then jumps to the result. */
void *guard_called(unsigned index)
{
    stand_down(guards[index].name);
    return guards[index].function;
}
