#include "common/units.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/numbers.h"
#include "common/text.h"

const char *const units_size_names[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB", NULL};
/* What a user may type for each of those. */
static const char *const spellings[] = {"b byte bytes", "k kb ki kib", "m mb mi mib", "g gb gi gib",
                                        "t tb ti tib",  "p pb pi pib", "e eb ei eib"};

bool units_read_digits(const char **cursor, uint64_t *value)
{
    bool fits = text_is_digit(**cursor);
    for (*value = 0; text_is_digit(**cursor); ++*cursor)
        fits = fits && !__builtin_mul_overflow(*value, 10, value) &&
               !__builtin_add_overflow(*value, **cursor - '0', value);
    return fits;
}

static bool starts_number(const char *text)
{
    return text_is_digit(text[0]) || (text[0] == '.' && text_is_digit(text[1]));
}

/* Reads the sign and the digits before any point. */
static enum units_status read_whole_part(const char **cursor, uint64_t *whole)
{
    if (**cursor == '-' && starts_number(*cursor + 1))
        return UNITS_NEGATIVE;
    *cursor += **cursor == '+';
    if (!starts_number(*cursor))
        return UNITS_MALFORMED;
    *whole = 0;
    return **cursor == '.' || units_read_digits(cursor, whole) ? UNITS_OK : UNITS_OVERFLOW;
}

enum units_status units_parse_count(const char *text, uint64_t *count)
{
    uint64_t whole;
    enum units_status status = read_whole_part(&text, &whole);
    if (status != UNITS_OK)
        return status;
    if (*text)
        return UNITS_MALFORMED;
    *count = whole;
    return UNITS_OK;
}

/* 0 if `suffix` names no unit. */
static uint64_t unit_bytes(const char *suffix)
{
    while (text_is_space(*suffix))
        suffix++;
    for (size_t i = 0; i < sizeof spellings / sizeof *spellings; i++)
        if (!*suffix || text_is_one_of(suffix, spellings[i]))
            return UINT64_C(1) << (10 * i);
    return 0;
}

enum units_status units_parse_size(const char *text, uint64_t *bytes)
{
    uint64_t whole;
    enum units_status status = read_whole_part(&text, &whole);
    if (status != UNITS_OK)
        return status;

    const char *decimals = text + (*text == '.');
    const char *suffix = decimals;
    while (text_is_digit(*suffix))
        suffix++;
    uint64_t unit = unit_bytes(suffix);
    if (!unit || (unit == 1 && suffix != decimals))
        return UNITS_MALFORMED;

    /* Working from the last decimal to the first is exact for any number of decimals, and each
     * sum stays below 10 * unit, so it cannot overflow. */
    uint64_t fraction = 0;
    while (suffix != decimals)
        fraction = (fraction + (uint64_t)(*--suffix - '0') * unit) / 10;
    if (__builtin_mul_overflow(whole, unit, &whole))
        return UNITS_OVERFLOW;
    *bytes = whole + fraction;
    return UNITS_OK;
}

struct formatted units_format(double value, double factor, const char *const *names,
                              enum units_style style)
{
    bool is_short = style == UNITS_SHORT;
    /* Move up a unit as soon as the value would be rounded to a whole factor, or to 4 digits. */
    for (; value >= (is_short ? factor - 0.05 : 999.5) && names[1]; names++)
        value /= factor;

    struct formatted out;
    uint64_t hundredths = whole_number(value * 100);
    uint64_t tenths = whole_number(value * 10);
    if (!is_short && hundredths < 1000)
        snprintf(out.text, sizeof out.text, "%" PRIu64 ".%02" PRIu64 " %s", hundredths / 100,
                 hundredths % 100, *names);
    else if (is_short ? tenths % 10 != 0 : tenths < 1000)
        snprintf(out.text, sizeof out.text, "%" PRIu64 ".%" PRIu64 " %s", tenths / 10, tenths % 10,
                 *names);
    else
        snprintf(out.text, sizeof out.text, "%" PRIu64 " %s", whole_number(value), *names);
    return out;
}

struct formatted units_size(uint64_t bytes)
{
    return units_format((double)bytes, 1024, units_size_names, UNITS_SHORT);
}
