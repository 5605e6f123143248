#include "stats/sites/native_frames.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/numbers.h"
#include "common/strbuf.h"
#include "common/text.h"

#define CACHE_SIZE 256
#define SYMBOLS_PER_READ 512
#define SYMBOL_NAME_SIZE 1024

struct frame_name {
    const void *frame;
    report_WHERE where;  /* empty: not the program's */
    report_NAME library; /* then its file, if that is one of CUDA's libraries */
};

struct symbol {
    char name[SYMBOL_NAME_SIZE];
    uintptr_t start;
};

static _Atomic(void *) demangler; /* __cxa_demangle, or NULL */

void native_frames_start(void)
{
    demangler = dlsym(RTLD_DEFAULT, "__cxa_demangle");
    dlerror();
}

/* Leaves out the parameters, which would crowd the name out of the report. */
static void demangle(char name[SYMBOL_NAME_SIZE])
{
    char *(*function)(const char *, char *, size_t *, int *);
    void *address = demangler;
    memcpy(&function, &address, sizeof address);
    int status;
    char *plain =
        address && strncmp(name, "_Z", 2) == 0 ? function(name, NULL, NULL, &status) : NULL;
    if (!plain)
        return;
    char *end = strrchr(plain, ')');
    for (int depth = 0; end && end > plain; end--) {
        depth += (*end == ')') - (*end == '(');
        if (!depth) {
            *end = '\0';
            break;
        }
    }
    text_set(name, SYMBOL_NAME_SIZE, plain);
    free(plain);
}

static bool read_at(int file, void *buffer, size_t size, uint64_t offset)
{
    return pread(file, buffer, size, (off_t)offset) == (ssize_t)size;
}

static bool search_table(int file, const Elf64_Shdr *table, const Elf64_Shdr *names,
                         uintptr_t address, struct symbol *found)
{
    static Elf64_Sym entries[SYMBOLS_PER_READ];
    for (uint64_t done = 0; done < table->sh_size; done += sizeof entries) {
        size_t size = min_u64(table->sh_size - done, sizeof entries);
        if (!read_at(file, entries, size, table->sh_offset + done))
            return false;
        for (const Elf64_Sym *entry = entries; entry < entries + size / sizeof *entry; entry++) {
            if (ELF64_ST_TYPE(entry->st_info) != STT_FUNC ||
                address - entry->st_value >= entry->st_size)
                continue;
            *found = (struct symbol){.start = entry->st_value};
            return pread(file, found->name, sizeof found->name - 1,
                         (off_t)(names->sh_offset + entry->st_name)) > 0;
        }
    }
    return false;
}

/* The loader knows only exported names; a program's own functions are in its file's full table. */
static bool search_file(const char *path, uintptr_t address, struct symbol *found)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    Elf64_Ehdr header;
    Elf64_Shdr table;
    Elf64_Shdr names;
    bool is_found = false;
    bool is_elf =
        read_at(file, &header, sizeof header, 0) && memcmp(header.e_ident, ELFMAG, SELFMAG) == 0;
    for (size_t i = 0; is_elf && !is_found && i < header.e_shnum; i++)
        is_found =
            read_at(file, &table, sizeof table, header.e_shoff + i * sizeof table) &&
            table.sh_type == SHT_SYMTAB &&
            read_at(file, &names, sizeof names, header.e_shoff + table.sh_link * sizeof names) &&
            search_table(file, &table, &names, address, found);
    close(file);
    return is_found;
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The runtime is usually linked into the program, and nvcc adds a stub for each kernel. */
static bool is_runtime_symbol(const char *name)
{
    return (starts_with(name, "cuda") && name[4] >= 'A' && name[4] <= 'Z') ||
           starts_with(name, "libcudart_static") || strstr(name, "__cuda") ||
           strstr(name, "__device_stub") || strstr(name, "cudaLaunchKernel");
}

static bool is_own_module(const Dl_info *module)
{
    static const char inside = 0;
    Dl_info own;
    return dladdr(&inside, &own) && own.dli_fbase == module->dli_fbase;
}

static void name_frame(struct frame_name *entry)
{
    /* A return address may be the first one past its function. */
    const char *call = (const char *)entry->frame - 1;
    struct strbuf out = strbuf_start(entry->where, sizeof entry->where);
    Dl_info module;
    struct link_map *map;
    if (!dladdr1(call, &module, (void **)&map, RTLD_DL_LINKMAP) || is_own_module(&module))
        return;
    const char *file = basename(module.dli_fname);
    if (starts_with(file, "libcu") || starts_with(file, "libnccl")) {
        if (!starts_with(file, "libcuda"))
            text_set(entry->library, sizeof entry->library, file);
        return;
    }

    uintptr_t address = (uintptr_t)call - map->l_addr;
    struct symbol symbol = {0};
    if (module.dli_sname) {
        strncpy(symbol.name, module.dli_sname, sizeof symbol.name - 1);
        symbol.start = (uintptr_t)module.dli_saddr - map->l_addr;
    } else if (!search_file(map->l_name[0] ? map->l_name : "/proc/self/exe", address, &symbol)) {
        symbol = (struct symbol){0};
    }
    if (is_runtime_symbol(symbol.name))
        return;
    demangle(symbol.name);
    strbuf_print(&out, "%.127s%s0x%" PRIxPTR " (%.40s)", symbol.name, symbol.name[0] ? "+" : "",
                 address - symbol.start, file);
}

void native_frames_name(struct place *place)
{
    static struct frame_name cache[CACHE_SIZE];
    /* Skip the first frame: it is backtrace's caller, which may be a sanitizer's wrapper. */
    for (size_t i = 1; i < SITE_FRAMES && place->frames[i] && !place->line[0]; i++) {
        struct frame_name *entry = &cache[(uintptr_t)place->frames[i] % CACHE_SIZE];
        if (entry->frame != place->frames[i]) {
            *entry = (struct frame_name){.frame = place->frames[i]};
            name_frame(entry);
        }
        memcpy(place->line, entry->where, sizeof entry->where);
        if (entry->library[0])
            memcpy(place->library, entry->library, sizeof entry->library);
    }
}
