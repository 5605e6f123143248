/* Quantities as people read them, returned by value: printf("%s", format_time(ns).text).
 * Pure functions: any thread, no lock. */
#ifndef FEEDSHIM_REPORT_FORMAT_H
#define FEEDSHIM_REPORT_FORMAT_H

#include <stdint.h>

#include "common/numbers.h"
#include "common/units.h"

struct formatted format_time(uint64_t ns);        /* "340 ms", "1.25 s", "2.50 h" */
struct formatted format_bytes(uint64_t bytes);    /* "1.50 GiB" */
struct formatted format_rate(double bytes_per_s); /* "7.60 GB/s"; "-" for 0 */
struct formatted format_count(uint64_t count);    /* "12,345", "1.20 G" */
struct formatted format_counted(uint64_t count, const char *noun); /* "1 call", "2 calls" */
struct formatted format_batches(uint64_t count);                   /* "1 batch", "2 batches" */
struct formatted format_percent(double share);                     /* "62%", "<1%" */
struct formatted format_factor(double factor);                     /* "1.07x", "1.9x", "12x" */
/* From '_', busy, to '#', idle. ASCII, so that it reads the same in every locale and log. */
char format_idle_mark(double share);
/* The size of a call site in a sentence. */
#define FORMAT_SITE_BYTES 40
/* A call site ("/path/train.py:41") without its folders, in at most `bytes`. */
struct formatted format_site(const char *where, unsigned bytes);
/* The end of a name or a path, from a folder boundary where it has one. */
struct formatted format_tail(const char *text, unsigned bytes);

#endif
