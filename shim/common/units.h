/* Numbers and sizes as people write them, whatever the locale.
 * Pure functions: any thread, no lock. */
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

/* Returned by value, so units_size(n).text can be a printf argument. */
struct formatted {
    char text[48];
};

enum units_style {
    UNITS_SHORT,        /* for messages: "64 MiB", "1.5 GiB" */
    UNITS_THREE_DIGITS, /* for the report's columns: "64.0 MiB", "1.50 GiB" */
};

/* Writes `value`, given in the first unit, in the unit that suits it. `names` ends with NULL, and
 * each unit is `factor` times the one before. */
struct formatted units_format(double value, double factor, const char *const *names,
                              enum units_style style);

extern const char *const units_size_names[]; /* "B", "KiB", ..., NULL */
/* A size in UNITS_SHORT. */
struct formatted units_size(uint64_t bytes);

#endif
