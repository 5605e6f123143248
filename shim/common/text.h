/* Bounded, locale-independent handling of text that users supply.
 * Pure functions: any thread, no lock. */
#ifndef FEEDSHIM_COMMON_TEXT_H
#define FEEDSHIM_COMMON_TEXT_H

#include <stdbool.h>
#include <stddef.h>

/* Copies `text` so that a terminal only displays it: control characters, direction overrides and
 * bytes that are not UTF-8 become \xNN. Cuts between characters; returns the length written.
 * `size` is at least 1. */
size_t text_escape(char *buffer, size_t size, const char *text);

/* Copies `text` into a field of `size` bytes, at least 4. If it is too long, "..." replaces its
 * start, because the end of a path says the most. */
void text_set(char *field, size_t size, const char *text);

/* Whether `word` is among the space-separated `words`, ignoring ASCII case. */
bool text_is_one_of(const char *word, const char *words);

/* The edit distance between two names, ignoring ASCII case; a swap of neighbours is one. SIZE_MAX
 * if `b` is longer than 63 bytes. */
size_t text_distance(const char *a, const char *b);

static inline bool text_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool text_is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static inline int text_lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

#endif
