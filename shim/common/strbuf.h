/* Text built in a caller's buffer. A piece that does not fit is dropped whole, and sets
 * `overflowed`; the text stays terminated.
 * A strbuf belongs to the thread that started it; there is no lock. */
#ifndef FEEDSHIM_COMMON_STRBUF_H
#define FEEDSHIM_COMMON_STRBUF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define UTF8_INVALID 0xfffd

struct strbuf {
    char *buffer;
    size_t size, length;
    bool overflowed;
};

/* `size` is at least 1. */
struct strbuf strbuf_start(char *buffer, size_t size);
void strbuf_append(struct strbuf *out, const char *bytes, size_t length);
void strbuf_put(struct strbuf *out, const char *text);
/* Not for floating point, whose decimal mark follows the host's locale: use strbuf_fixed. */
void strbuf_print(struct strbuf *out, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Writes value / 10^decimals, without trailing zeros but the first decimal. */
void strbuf_fixed(struct strbuf *out, uint64_t value, int decimals);
/* Writes any bytes as a quoted JSON string; those that are not UTF-8 become U+FFFD. */
void strbuf_json_string(struct strbuf *out, const char *text);

/* Returns the character at *text and steps over it; for a stray byte, UTF8_INVALID. */
uint32_t utf8_next(const char **text);
/* False for control characters, line separators, direction overrides and UTF8_INVALID. */
bool utf8_is_plain(uint32_t character);

#endif
