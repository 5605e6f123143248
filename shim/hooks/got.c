#include "hooks/got.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/lock.h"
#include "hooks/object_list.h"

#if defined(__aarch64__)
#define BINDS_ADDRESS(type)                                                                        \
    ((type) == R_AARCH64_JUMP_SLOT || (type) == R_AARCH64_GLOB_DAT || (type) == R_AARCH64_ABS64)
#else
#define BINDS_ADDRESS(type)                                                                        \
    ((type) == R_X86_64_JUMP_SLOT || (type) == R_X86_64_GLOB_DAT || (type) == R_X86_64_64)
#endif

static struct lock lock = LOCK_INITIALIZER(LOCK_DRIVER_TABLE);

static void *at(uintptr_t address)
{
    return (void *)address; // NOLINT(performance-no-int-to-ptr): ELF gives addresses as numbers
}

static void note_segments(const struct dl_phdr_info *object, struct got_entry *entry)
{
    size_t page_size = (size_t)getpagesize();
    uintptr_t slot = (uintptr_t)entry->slot;
    uintptr_t page_end = slot - slot % page_size + page_size;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        uintptr_t end = start + segment->p_memsz;
        if (segment->p_type == PT_LOAD && slot >= start && slot < end)
            entry->is_data = segment->p_flags & PF_W;
        /* Until its first call, a lazy entry leads into the object's own PLT. */
        if (segment->p_type == PT_LOAD && (uintptr_t)entry->bound - start < end - start)
            entry->is_unbound = entry->may_be_lazy;
        /* The loader seals the pages that end inside this segment. */
        if (segment->p_type == PT_GNU_RELRO)
            entry->is_sealed = page_end > start && page_end <= end;
    }
}

static uintptr_t dynamic_value(const struct dl_phdr_info *object, Elf64_Sxword tag)
{
    const Elf64_Dyn *entry = NULL;
    for (size_t i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_DYNAMIC)
            entry = at(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
    for (; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader adds the base to these in place, unless the dynamic section is read-only. */
static void *dynamic_address(const struct dl_phdr_info *object, Elf64_Sxword tag)
{
    uintptr_t value = dynamic_value(object, tag);
    return at(value < object->dlpi_addr ? object->dlpi_addr + value : value);
}

/* False if out of memory. */
static bool list_table(struct got_listing *listing, const struct dl_phdr_info *object,
                       Elf64_Sxword table_tag, Elf64_Sxword size_tag)
{
    const Elf64_Sym *symbols = dynamic_address(object, DT_SYMTAB);
    const char *names = dynamic_address(object, DT_STRTAB);
    const Elf64_Rela *table = dynamic_address(object, table_tag);
    size_t count = dynamic_value(object, size_tag) / sizeof *table;
    for (size_t i = 0; i < count; i++) {
        unsigned type = ELF64_R_TYPE(table[i].r_info);
        if (!BINDS_ADDRESS(type))
            continue;
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(table[i].r_info)];
        const char *name = names + symbol->st_name;
        if (symbol->st_shndx != SHN_UNDEF || !listing->wants(name))
            continue;
        size_t name_size = strlen(name) + 1;
        struct got_entry *entry = calloc(1, sizeof *entry + name_size);
        if (!entry)
            return false;
        entry->next = listing->entries;
        entry->object = object->dlpi_addr;
        entry->slot = at(object->dlpi_addr + table[i].r_offset);
        memcpy((void *)&entry->bound, (const void *)entry->slot, sizeof entry->bound);
        entry->may_be_lazy = type == R_X86_64_JUMP_SLOT || type == R_AARCH64_JUMP_SLOT;
        note_segments(object, entry);
        memcpy(entry->name, name, name_size);
        listing->entries = entry;
    }
    return true;
}

static int count_object(struct dl_phdr_info *object, size_t size, void *count)
{
    (void)object, (void)size;
    ++*(size_t *)count;
    return 0;
}

/* Under the loader's list lock, which keeps the object mapped. dlopen would too, but it runs the
 * constructors that are still due, out of order. */
static int list_object(struct dl_phdr_info *object, size_t size, void *data)
{
    (void)size;
    struct got_listing *listing = data;
    listing->loads = object->dlpi_adds;
    listing->unloads = object->dlpi_subs;
    if (listing->loads == listing->loads_before)
        return 1;
    if (listing->objects_left == 0)
        dl_iterate_phdr(count_object, &listing->objects_left);
    /* The loader appends, so the new objects are among the last. */
    if (listing->objects_left-- > listing->loads - listing->loads_before)
        return 0;
    listing->object_count++;
    listing->is_incomplete = !list_table(listing, object, DT_JMPREL, DT_PLTRELSZ) ||
                             !list_table(listing, object, DT_RELA, DT_RELASZ);
    return listing->is_incomplete;
}

void got_list(struct got_listing *listing)
{
    object_list_walk(list_object, listing);
}

static int read_loads(struct dl_phdr_info *first, size_t size, void *loads)
{
    (void)size;
    *(unsigned long long *)loads = first->dlpi_adds;
    return 1;
}

unsigned long long got_count_loads(void)
{
    unsigned long long loads = 0;
    object_list_walk(read_loads, &loads);
    return loads;
}

static bool store(const struct got_entry *entry)
{
    size_t page_size = (size_t)getpagesize();
    void *page = (char *)entry->slot - (uintptr_t)entry->slot % page_size;
    lock_take(&lock);
    bool is_writable = entry->is_data && (!entry->is_sealed ||
                                          mprotect(page, page_size, PROT_READ | PROT_WRITE) == 0);
    if (is_writable)
        __atomic_store_n(entry->slot, entry->replacement, __ATOMIC_RELEASE);
    if (is_writable && entry->is_sealed)
        mprotect(page, page_size, PROT_READ);
    lock_release(&lock);
    return is_writable;
}

/* Under the list lock again. */
static int store_all(struct dl_phdr_info *first, size_t size, void *data)
{
    (void)size;
    const struct got_listing *listing = data;
    if (first->dlpi_subs != listing->unloads)
        return -1;
    for (struct got_entry *entry = listing->entries; entry; entry = entry->next) {
        /* A slot that is not lazy may be a variable, which the program has since changed. */
        if (entry->replacement &&
            (entry->may_be_lazy || __atomic_load_n(entry->slot, __ATOMIC_RELAXED) == entry->bound))
            entry->has_failed = !store(entry);
    }
    return 1;
}

bool got_replace(struct got_listing *listing)
{
    return !listing->entries || object_list_walk(store_all, listing) > 0;
}

void got_free(struct got_listing *listing)
{
    while (listing->entries) {
        struct got_entry *entry = listing->entries;
        listing->entries = entry->next;
        free(entry);
    }
}
