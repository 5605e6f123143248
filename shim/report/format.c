#include "report/format.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/clock.h"
#include "common/text.h"
#include "report/model.h"

static struct formatted in_best_unit(double value, const char *const *names)
{
    return units_format(value, 1000, names, UNITS_THREE_DIGITS);
}

struct formatted format_time(uint64_t ns)
{
    if (ns == 0)
        return (struct formatted){"0 s"};
    if (ns >= 6000 * NS_PER_S)
        return in_best_unit(share_of(ns, 3600 * NS_PER_S), (const char *[]){"h", NULL});
    if (ns >= 600 * NS_PER_S)
        return in_best_unit(share_of(ns, 60 * NS_PER_S), (const char *[]){"min", NULL});
    return in_best_unit(share_of(ns, NS_PER_US), (const char *[]){"us", "ms", "s", NULL});
}

struct formatted format_bytes(uint64_t bytes)
{
    return units_format((double)bytes, 1024, units_size_names,
                        bytes < 1000 ? UNITS_SHORT : UNITS_THREE_DIGITS);
}

struct formatted format_rate(double bytes_per_s)
{
    if (bytes_per_s <= 0)
        return (struct formatted){"-"};
    return in_best_unit(bytes_per_s / 1e6, (const char *[]){"MB/s", "GB/s", "TB/s", NULL});
}

struct formatted format_count(uint64_t count)
{
    if (count >= 100000000)
        return in_best_unit((double)count / 1e6, (const char *[]){"M", "G", "T", "P", "E", NULL});
    struct formatted words;
    unsigned value = (unsigned)count;
    if (value >= 1000000)
        snprintf(words.text, sizeof words.text, "%u,%03u,%03u", value / 1000000,
                 value / 1000 % 1000, value % 1000);
    else if (value >= 1000)
        snprintf(words.text, sizeof words.text, "%u,%03u", value / 1000, value % 1000);
    else
        snprintf(words.text, sizeof words.text, "%u", value);
    return words;
}

struct formatted format_counted(uint64_t count, const char *noun)
{
    struct formatted words = format_count(count);
    size_t length = strlen(words.text);
    snprintf(words.text + length, sizeof words.text - length, " %s%s", noun, count == 1 ? "" : "s");
    return words;
}

struct formatted format_batches(uint64_t count)
{
    return format_counted(count, count == 1 ? "batch" : "batche");
}

struct formatted format_percent(double share)
{
    uint64_t percent = whole_number(share * 100);
    if (share > 0 && percent == 0)
        return (struct formatted){"<1%"};
    struct formatted words;
    snprintf(words.text, sizeof words.text, "%" PRIu64 "%%", percent);
    return words;
}

struct formatted format_factor(double factor)
{
    struct formatted words;
    uint64_t hundredths = whole_number(factor * 100);
    uint64_t tenths = whole_number(factor * 10);
    if (hundredths < 120)
        snprintf(words.text, sizeof words.text, "%" PRIu64 ".%02" PRIu64 "x", hundredths / 100,
                 hundredths % 100);
    else if (tenths < 100)
        snprintf(words.text, sizeof words.text, "%" PRIu64 ".%" PRIu64 "x", tenths / 10,
                 tenths % 10);
    else
        snprintf(words.text, sizeof words.text, "%" PRIu64 "x", whole_number(factor));
    return words;
}

char format_idle_mark(double share)
{
    static const char ramp[] = "_.:-=+*#";
    const uint64_t top = sizeof ramp - 2;
    return ramp[min_u64(whole_number(share * (double)top), top)];
}

struct formatted format_tail(const char *text, unsigned bytes)
{
    struct formatted words;
    size_t size = bytes < sizeof words.text ? bytes + 1 : sizeof words.text;
    for (const char *slash; strlen(text) >= size && (slash = strchr(text, '/'));)
        text = slash + 1;
    text_set(words.text, size, text);
    return words;
}

struct formatted format_site(const char *where, unsigned bytes)
{
    const char *slash = strrchr(where, '/');
    char name[REPORT_WHERE_SIZE];
    text_set(name, sizeof name, slash ? slash + 1 : where);
    char *file = strstr(name, " (");
    if (file && strlen(name) > bytes && name[strlen(name) - 1] == ')')
        *file = '\0'; /* a native symbol says more than its file */
    return format_tail(name, bytes);
}
