/* Quantities as people read them, returned by value: printf("%s", words_time(ns).text). */
#ifndef FEEDSHIM_REPORT_FORMAT_H
#define FEEDSHIM_REPORT_FORMAT_H

#include <stdint.h>

struct words {
    char text[48];
};

struct words words_time(uint64_t ns);                         /* "340 ms", "1.25 s", "2.50 h" */
struct words words_bytes(uint64_t bytes);                     /* "1.50 GiB" */
struct words words_rate(double bytes_per_s);                  /* "7.60 GB/s"; "-" for 0 */
struct words words_count(uint64_t count);                     /* "12,345", "1.20 G" */
struct words words_counted(uint64_t count, const char *noun); /* "1 call", "2 calls" */
struct words words_percent(double share);                     /* "62%", "<1%" */
/* A site without its folders, in at most `bytes`. */
struct words words_site(const char *where, unsigned bytes);
/* The end of a name or a path, from a folder boundary where it has one. */
struct words words_tail(const char *text, unsigned bytes);

/* part / whole, or 0 if there is no whole. */
static inline double share_of(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

/* Rounds to the nearest value in range. */
static inline uint64_t whole_number(double value)
{
    if (value >= 0x1p64)
        return UINT64_MAX;
    return value > 0 ? (uint64_t)(value + 0.5) : 0;
}

#endif
