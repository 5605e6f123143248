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
#include "hooks/scope.h"
#include "hooks/stand_down.h"

#if defined(__aarch64__)
#define BINDS_ADDRESS(type)                                                                        \
    ((type) == R_AARCH64_JUMP_SLOT || (type) == R_AARCH64_GLOB_DAT || (type) == R_AARCH64_ABS64)
#else
#define BINDS_ADDRESS(type)                                                                        \
    ((type) == R_X86_64_JUMP_SLOT || (type) == R_X86_64_GLOB_DAT || (type) == R_X86_64_64)
#endif

struct object {
    struct object *older;
    uintptr_t base;
    const Elf64_Phdr *segments;
    size_t segment_count;
    char name[];
};

struct listing {
    unsigned long long loads_before, loads; /* objects that the loader has ever added */
    struct object *newest;
};

static bool is_watching;
static atomic_ullong guarded_loads;
static struct lock lock = LOCK_INITIALIZER(LOCK_DRIVER_TABLE);

static void *at(uintptr_t address)
{
    return (void *)address; // NOLINT(performance-no-int-to-ptr): ELF gives addresses as numbers
}

static bool store(const struct object *object, uintptr_t slot, void *function)
{
    size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    uintptr_t page = slot / page_size * page_size;
    bool is_data = false;
    bool is_sealed = false;
    for (size_t i = 0; i < object->segment_count; i++) {
        const Elf64_Phdr *segment = &object->segments[i];
        uintptr_t start = object->base + segment->p_vaddr;
        uintptr_t end = start + segment->p_memsz;
        if (segment->p_type == PT_LOAD && slot >= start && slot < end)
            is_data = segment->p_flags & PF_W;
        /* The loader seals the pages that end inside this segment. */
        if (segment->p_type == PT_GNU_RELRO)
            is_sealed = page + page_size > start && page + page_size <= end;
    }
    lock_take(&lock);
    bool is_writable =
        is_data && (!is_sealed || mprotect(at(page), page_size, PROT_READ | PROT_WRITE) == 0);
    if (is_writable)
        __atomic_store_n((void **)at(slot), function, __ATOMIC_RELEASE);
    if (is_writable && is_sealed)
        mprotect(at(page), page_size, PROT_READ);
    lock_release(&lock);
    return is_writable;
}

static void guard_import(const struct object *object, const Elf64_Rela *relocation,
                         const char *name)
{
    void *real = driver_symbol(name);
    if (!real)
        return;
    void *bound = loader_next_dlsym()(RTLD_DEFAULT, name); /* perhaps another interposer's */
    if (!bound)
        bound = real;
    /* A lazy entry leads to the loader until its first call. Any other holds the function, unless
     * it is a variable that the program has since changed. */
    uintptr_t slot = object->base + relocation->r_offset;
    unsigned type = ELF64_R_TYPE(relocation->r_info);
    bool may_be_lazy = type == R_X86_64_JUMP_SLOT || type == R_AARCH64_JUMP_SLOT;
    if ((may_be_lazy || __atomic_load_n((void **)at(slot), __ATOMIC_RELAXED) == bound) &&
        !store(object, slot, guard_wrap(name, bound)))
        stand_down(name);
}

static uintptr_t dynamic_value(const struct link_map *map, Elf64_Sxword tag)
{
    for (const Elf64_Dyn *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader adds the base to these in place, unless the dynamic section is read-only. */
static void *dynamic_address(const struct link_map *map, Elf64_Sxword tag)
{
    uintptr_t value = dynamic_value(map, tag);
    return at(value < map->l_addr ? map->l_addr + value : value);
}

static void guard_table(const struct object *object, const struct link_map *map,
                        Elf64_Sxword table_tag, Elf64_Sxword size_tag)
{
    const Elf64_Sym *symbols = dynamic_address(map, DT_SYMTAB);
    const char *names = dynamic_address(map, DT_STRTAB);
    const Elf64_Rela *table = dynamic_address(map, table_tag);
    size_t count = dynamic_value(map, size_tag) / sizeof *table;
    for (size_t i = 0; i < count; i++) {
        if (!BINDS_ADDRESS(ELF64_R_TYPE(table[i].r_info)))
            continue;
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(table[i].r_info)];
        const char *name = names + symbol->st_name;
        if (symbol->st_shndx == SHN_UNDEF && name[0] == 'c' && name[1] == 'u' &&
            !hooks_include(name) && names_is_unsafe(name))
            guard_import(object, &table[i], name);
    }
}

static void guard_object(const struct object *object)
{
    /* dlopen waits until the object is relocated, and keeps it loaded. */
    void *handle = dlopen(object->name[0] ? object->name : NULL, RTLD_LAZY | RTLD_NOLOAD);
    if (!handle)
        return;
    struct link_map *map = NULL;
    if (dlinfo(handle, RTLD_DI_LINKMAP, (void *)&map) == 0 && map->l_addr == object->base) {
        guard_table(object, map, DT_JMPREL, DT_PLTRELSZ);
        guard_table(object, map, DT_RELA, DT_RELASZ);
    }
    dlclose(handle);
}

/* Under the loader's list lock, where dlopen must not be called. */
static int list_object(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    struct listing *listing = data;
    listing->loads = info->dlpi_adds;
    if (listing->loads == listing->loads_before)
        return 1;
    size_t name_size = strlen(info->dlpi_name) + 1;
    struct object *object = malloc(sizeof *object + name_size);
    if (!object) {
        listing->loads = listing->loads_before; /* left for the next time */
        return 1;
    }
    *object = (struct object){listing->newest, info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum};
    memcpy(object->name, info->dlpi_name, name_size);
    listing->newest = object;
    return 0;
}

static void guard_new_objects(void)
{
    /* An allocator's or another interposer's dlsym may come back here. */
    static THREAD_LOCAL bool is_inside;
    if (is_inside || scope_has_stopped() || scope_current.entered)
        return;
    is_inside = true;
    int saved_errno = errno;
    struct listing listing = {.loads_before = guarded_loads};
    dl_iterate_phdr(list_object, &listing);
    /* The loader appends, so the new objects are among the last. */
    unsigned long long added = listing.loads - listing.loads_before;
    for (unsigned long long i = 0; listing.newest; i++) {
        struct object *object = listing.newest;
        if (i < added)
            guard_object(object);
        listing.newest = object->older;
        free(object);
    }
    guarded_loads = listing.loads;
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
