/* Finds the GOT entries through which loaded objects reach functions, and points them elsewhere.
 *
 * Runs on the program's threads, which must hold none of feedshim's locks: it takes the dynamic
 * loader's list lock. LOCK_DRIVER_TABLE is held while a read-only page is writable. */
#ifndef FEEDSHIM_HOOKS_GOT_H
#define FEEDSHIM_HOOKS_GOT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A GOT entry or a variable that the loader binds to another object's symbol. */
struct got_entry {
    struct got_entry *next;
    uintptr_t object; /* its load address */
    void **slot;
    void *bound;       /* what the slot held when it was listed */
    bool may_be_lazy;  /* the loader may bind it only at the first call */
    bool is_unbound;   /* and has not yet */
    void *replacement; /* for got_replace; NULL: none */
    bool has_failed;   /* set by got_replace */
    bool is_data, is_sealed;
    char name[];
};

struct got_listing {
    bool (*wants)(const char *name);
    unsigned long long loads_before; /* an earlier got_count_loads: only later objects are listed */
    /* Filled in by got_list. */
    struct got_entry *entries;
    size_t object_count;
    bool is_incomplete; /* memory ran out */
    unsigned long long loads, unloads;
    size_t objects_left; /* for the walk in progress to visit */
};

/* How many objects the loader has ever added. */
unsigned long long got_count_loads(void);

/* May list some older objects too, if others have been unloaded. */
void got_list(struct got_listing *listing);

/* Stores each replacement, unless its slot is not lazy and no longer holds `bound`. The objects
 * must be relocated by now. False, with nothing stored, if one of them may have been unloaded. */
bool got_replace(struct got_listing *listing);

void got_free(struct got_listing *listing);

#endif
