#include "common/units.h"

#include <stdio.h>

#include "common/text.h"

static const struct {
    const char *name;
    const char *spellings;
} units[] = {
    {"B", "b byte bytes"},  {"KiB", "k kb ki kib"}, {"MiB", "m mb mi mib"}, {"GiB", "g gb gi gib"},
    {"TiB", "t tb ti tib"}, {"PiB", "p pb pi pib"}, {"EiB", "e eb ei eib"},
};
#define UNIT_COUNT (sizeof units / sizeof *units)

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
    for (size_t i = 0; i < UNIT_COUNT; i++)
        if (!*suffix || text_is_one_of(suffix, units[i].spellings))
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

    /* From the last decimal to the first: exact for any number of them, and below 10 units. */
    uint64_t fraction = 0;
    while (suffix != decimals)
        fraction = (fraction + (uint64_t)(*--suffix - '0') * unit) / 10;
    if (__builtin_mul_overflow(whole, unit, &whole))
        return UNITS_OVERFLOW;
    *bytes = whole + fraction;
    return UNITS_OK;
}

struct size_text units_size(uint64_t bytes)
{
    size_t index = 0;
    double scaled = (double)bytes;
    for (; scaled >= 1023.95 && index + 1 < UNIT_COUNT; index++)
        scaled /= 1024;

    struct size_text size;
    unsigned tenths = (unsigned)(uint64_t)(scaled * 20 + 1) / 2;
    if (tenths % 10)
        snprintf(size.text, sizeof size.text, "%u.%u %s", tenths / 10, tenths % 10,
                 units[index].name);
    else
        snprintf(size.text, sizeof size.text, "%u %s", tenths / 10, units[index].name);
    return size;
}
