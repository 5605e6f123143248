/* A library whose ifunc resolver calls memmove while the loader is still relocating. */
#include <string.h>

static char text[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOP";
static volatile size_t length = 40; /* more than the library moves in line */

static const char *get_text(void)
{
    return text;
}

static const char *(*resolve(void))(void)
{
    memmove(text + 1, text, length);
    return get_text;
}

static const char *moved_text(void) __attribute__((ifunc("resolve")));

__attribute__((constructor)) static void check(void)
{
    if (strcmp(moved_text(), "aabcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNP") != 0)
        __builtin_trap();
}
