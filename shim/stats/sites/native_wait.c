#include "stats/sites/native_wait.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/numbers.h"
#include "common/safe_read.h"
#include "common/text.h"
#include "stats/records/scheduler.h"

#define MOST_MODULES 256
#define MAP_LIFETIME_NS (2 * NS_PER_S)
#define DEEPEST_STACK (64 * KIB)
#define STACK_PIECE (4 * KIB) /* aligned, so that a read ends where the stack does */

/* The code of each loaded file. */
static struct module {
    uintptr_t start, end;
    char name[48];
} modules[MOST_MODULES];
static size_t module_count;

/* "start-end r-xp offset device inode /path" */
static void add_module(const char *line)
{
    char *next;
    struct module module = {.start = strtoull(line, &next, 16)};
    module.end = strtoull(next + (*next != '\0'), &next, 16);
    const char *name = strrchr(next, '/');
    if (!name || strncmp(next, " r-x", 4) != 0 || module_count == MOST_MODULES)
        return;
    text_set(module.name, sizeof module.name, name + 1);
    modules[module_count++] = module;
}

/* Not dl_iterate_phdr: a child forked meanwhile would inherit the loader's lock. */
static void read_modules(void *unused)
{
    static char text[8 * KIB];
    (void)unused;
    int file = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    module_count = 0;
    size_t kept = 0;
    for (ssize_t got; (got = read(file, text + kept, sizeof text - kept)) > 0;) {
        char *line = text;
        char *end = text + kept + got;
        for (char *newline; (newline = memchr(line, '\n', (size_t)(end - line)));
             line = newline + 1) {
            *newline = '\0';
            add_module(line);
        }
        kept = (size_t)(end - line);
        memmove(text, line, kept);
    }
    close(file);
}

static const struct module *module_at(uintptr_t address)
{
    for (size_t i = 0; i < module_count && modules[i].start <= address; i++)
        if (address < modules[i].end)
            return &modules[i];
    return NULL;
}

/* Tells a return address from a pointer to a function. */
static bool follows_call(uintptr_t address)
{
#ifdef __aarch64__
    uint32_t code;
    return safe_read(&code, address - sizeof code, sizeof code) &&
           (code >> 26 == 0x25 || code >> 10 == 0x358fc0); /* bl, blr */
#else
    unsigned char code[7];
    if (!safe_read(code, address - sizeof code, sizeof code))
        return false;
    for (size_t i = 0; i + 1 < sizeof code; i++)
        if (code[i] == 0xff && (code[i + 1] & 0x38) == 0x10) /* an indirect call */
            return true;
    return code[2] == 0xe8;
#endif
}

/* Every sleep passes through these, or the caller knows of them already. */
static bool is_plumbing(const char *name)
{
    static const char *const starts[] = {"libc.", "libc-",  "libpthread",  "libstdc++", "libc++",
                                         "ld-",   "libgcc", "libfeedshim", "libcuda",   "libasan"};
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
        if (strncmp(name, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

bool native_wait_locate(uintptr_t stack, struct place *place)
{
    static uintptr_t words[STACK_PIECE / sizeof(uintptr_t)];
    static uint64_t read_at_ns;
    if (!read_at_ns || clock_now_ns() - read_at_ns > MAP_LIFETIME_NS) {
        scheduler_run(read_modules, NULL);
        read_at_ns = clock_now_ns();
    }
    const struct module *program = module_at(getauxval(AT_ENTRY));
    /* The library is the one that the program called, unless a deeper one waits for other ranks. */
    struct report_site site = {.cause = CAUSE_HOST_WAITING};
    for (uintptr_t at = stack, size; at < stack + DEEPEST_STACK; at += size) {
        size = STACK_PIECE - at % STACK_PIECE;
        if (!safe_read(words, at, size))
            return false;
        for (const uintptr_t *word = words; word < words + size / sizeof *word; word++) {
            const struct module *module = module_at(*word);
            if (!module || is_plumbing(module->name) || !follows_call(*word))
                continue;
            if (module == program) {
                *place = (struct place){.frames[1] = as_pointer(*word), .task = TASK_NONE};
                memcpy(place->library, site.library, sizeof site.library);
                return true;
            }
            if (!report_site_is_collective(&site))
                text_set(site.library, sizeof site.library, module->name);
        }
    }
    return false;
}
