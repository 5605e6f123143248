/* Text built in a caller's buffer. What does not fit is dropped; the text stays terminated. */
#ifndef FEEDSHIM_COMMON_STRBUF_H
#define FEEDSHIM_COMMON_STRBUF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define UTF8_INVALID 0xfffd

struct writer {
    char *buffer;
    size_t size, length;
    bool overflowed;
};

/* `size` is at least 1. */
struct writer writer_start(char *buffer, size_t size);
void writer_append(struct writer *writer, const char *bytes, size_t length);
void writer_put(struct writer *writer, const char *text);
/* Not for floating point, whose decimal mark follows the host's locale: use writer_fixed. */
void writer_print(struct writer *writer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Writes value / 10^decimals, without trailing zeros but the first decimal. */
void writer_fixed(struct writer *writer, uint64_t value, int decimals);
/* Writes any bytes as a quoted JSON string; those that are not UTF-8 become U+FFFD. */
void writer_json_string(struct writer *writer, const char *text);

/* Returns the character at *text and steps over it; for a stray byte, UTF8_INVALID. */
uint32_t utf8_next(const char **text);
/* False for what a terminal would obey or that would reorder the text around it. */
bool utf8_is_plain(uint32_t character);

#endif
