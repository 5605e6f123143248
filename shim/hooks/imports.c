#include "hooks/imports.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/lock.h"
#include "driver/loader.h"
#include "hooks/guard.h"
#include "hooks/hooks.h"
#include "hooks/names.h"
#include "hooks/object_list.h"
#include "hooks/scope.h"
#include "hooks/stand_down.h"

#if defined(__aarch64__)
#define BINDS_ADDRESS(type)                                                                        \
    ((type) == R_AARCH64_JUMP_SLOT || (type) == R_AARCH64_GLOB_DAT || (type) == R_AARCH64_ABS64)
#else
#define BINDS_ADDRESS(type)                                                                        \
    ((type) == R_X86_64_JUMP_SLOT || (type) == R_X86_64_GLOB_DAT || (type) == R_X86_64_64)
#endif

/* A GOT entry or variable that is bound to an unsafe function. */
struct import {
    struct import *next;
    uintptr_t slot;
    bool may_be_lazy, is_data, is_sealed;
    void *bound, *guard; /* NULL if the driver lacks the function */
    bool has_failed;
    char name[];
};

struct listing {
    unsigned long long loads_before, loads; /* objects that the loader has ever added */
    unsigned long long unloads;
    size_t objects_left; /* for the listing in progress to visit */
    struct import *imports;
};

static bool is_watching;
static atomic_ullong guarded_loads;
static struct lock lock = LOCK_INITIALIZER(LOCK_DRIVER_TABLE);

static void *at(uintptr_t address)
{
    return (void *)address; // NOLINT(performance-no-int-to-ptr): ELF gives addresses as numbers
}

static void note_protection(const struct dl_phdr_info *object, struct import *import)
{
    size_t page_size = (size_t)getpagesize();
    uintptr_t page_end = import->slot - import->slot % page_size + page_size;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        uintptr_t end = start + segment->p_memsz;
        if (segment->p_type == PT_LOAD && import->slot >= start && import->slot < end)
            import->is_data = segment->p_flags & PF_W;
        /* The loader seals the pages that end inside this segment. */
        if (segment->p_type == PT_GNU_RELRO)
            import->is_sealed = page_end > start && page_end <= end;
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
static bool list_table(struct listing *listing, const struct dl_phdr_info *object,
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
        if (symbol->st_shndx != SHN_UNDEF || name[0] != 'c' || name[1] != 'u' ||
            hooks_include(name) || !names_is_unsafe(name))
            continue;
        size_t name_size = strlen(name) + 1;
        struct import *import = calloc(1, sizeof *import + name_size);
        if (!import)
            return false;
        import->next = listing->imports;
        import->slot = object->dlpi_addr + table[i].r_offset;
        import->may_be_lazy = type == R_X86_64_JUMP_SLOT || type == R_AARCH64_JUMP_SLOT;
        note_protection(object, import);
        memcpy(import->name, name, name_size);
        listing->imports = import;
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
static int list_imports(struct dl_phdr_info *object, size_t size, void *data)
{
    (void)size;
    struct listing *listing = data;
    listing->loads = object->dlpi_adds;
    listing->unloads = object->dlpi_subs;
    if (listing->loads == listing->loads_before)
        return 1;
    if (listing->objects_left == 0)
        dl_iterate_phdr(count_object, &listing->objects_left);
    /* The loader appends, so the new objects are among the last. */
    bool is_old = listing->objects_left-- > listing->loads - listing->loads_before;
    if (is_old || (list_table(listing, object, DT_JMPREL, DT_PLTRELSZ) &&
                   list_table(listing, object, DT_RELA, DT_RELASZ)))
        return 0;
    listing->loads = listing->loads_before; /* left for the next time */
    return 1;
}

/* Not under the list lock. dlsym also waits until another thread has relocated what it opens. */
static void make_guard(struct import *import)
{
    void *real = driver_symbol(import->name);
    if (!real)
        return;
    void *bound = loader_next_dlsym()(RTLD_DEFAULT, import->name); /* perhaps an interposer's */
    import->bound = bound ? bound : real;
    import->guard = guard_wrap(import->name, import->bound);
}

static bool store(const struct import *import)
{
    size_t page_size = (size_t)getpagesize();
    void *page = at(import->slot - import->slot % page_size);
    lock_take(&lock);
    bool is_writable = import->is_data && (!import->is_sealed ||
                                           mprotect(page, page_size, PROT_READ | PROT_WRITE) == 0);
    if (is_writable)
        __atomic_store_n((void **)at(import->slot), import->guard, __ATOMIC_RELEASE);
    if (is_writable && import->is_sealed)
        mprotect(page, page_size, PROT_READ);
    lock_release(&lock);
    return is_writable;
}

/* Under the list lock again. Returns -1, with nothing stored, if a listed object may have gone. */
static int store_guards(struct dl_phdr_info *first, size_t size, void *data)
{
    (void)size;
    const struct listing *listing = data;
    if (first->dlpi_subs != listing->unloads)
        return -1;
    for (struct import *import = listing->imports; import; import = import->next) {
        /* A lazy entry leads to the loader until its first call. Any other holds the function,
         * unless it is a variable that the program has since changed. */
        if (import->guard &&
            (import->may_be_lazy ||
             __atomic_load_n((void **)at(import->slot), __ATOMIC_RELAXED) == import->bound))
            import->has_failed = !store(import);
    }
    return 1;
}

static bool try_to_guard(void)
{
    struct listing listing = {.loads_before = guarded_loads};
    object_list_walk(list_imports, &listing);
    for (struct import *import = listing.imports; import; import = import->next)
        make_guard(import);
    bool is_done = !listing.imports || object_list_walk(store_guards, &listing) > 0;
    if (is_done)
        guarded_loads = listing.loads;
    while (listing.imports) {
        struct import *import = listing.imports;
        if (import->has_failed)
            stand_down(import->name);
        listing.imports = import->next;
        free(import);
    }
    return is_done;
}

static void guard_new_objects(void)
{
    /* An allocator's or another interposer's dlsym may come back here. */
    static THREAD_LOCAL bool is_inside;
    if (is_inside || scope_has_stopped() || scope_current.entered)
        return;
    is_inside = true;
    int saved_errno = errno;
    while (!try_to_guard())
        continue;
    dlerror();
    errno = saved_errno;
    is_inside = false;
}

void imports_start(void)
{
    int version = 0;
    if (!scope_active || driver.cuDriverGetVersion(&version) != CUDA_SUCCESS ||
        version <= DRIVER_KNOWN_VERSION)
        return;
    __atomic_store_n(&is_watching, true, __ATOMIC_RELEASE);
    guard_new_objects();
}

UNINSTRUMENTED void imports_guard_new_objects(void)
{
    if (__atomic_load_n(&is_watching, __ATOMIC_ACQUIRE))
        guard_new_objects();
}
