/* Numbers and sizes as people write them, whatever the locale. */
#ifndef FEEDSHIM_COMMON_UNITS_H
#define FEEDSHIM_COMMON_UNITS_H

#include <stdbool.h>
#include <stdint.h>

enum units_status {
    UNITS_OK,
    UNITS_MALFORMED,
    UNITS_NEGATIVE,
    UNITS_OVERFLOW,
};

/* Reads the digits at *cursor and moves past them. False if there are none, or too many. */
bool units_read_digits(const char **cursor, uint64_t *value);

/* These two take the whole text and leave the result alone unless they return UNITS_OK. */
enum units_status units_parse_count(const char *text, uint64_t *count);
/* "4096", "64M", "64 MiB", "64mb", "1.5G". Every unit is a power of 1024. */
enum units_status units_parse_size(const char *text, uint64_t *bytes);

/* "512 B", "64 MiB", "1.5 GiB". By value, so units_size(n).text can be a printf argument. */
struct size_text {
    char text[32];
};
struct size_text units_size(uint64_t bytes);

#endif
