#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "call.h"

struct settings settings;

static double read_number(const char *name, double fallback, double most)
{
    static const char units[] = "KMG";
    const char *text = getenv(name);
    if (!text || !*text)
        return fallback;
    char *end;
    double value = strtod(text, &end);
    const char *unit = *end ? strchr(units, *end) : NULL;
    if (unit && end != text) {
        value *= (double)(1ULL << (10 * (unit - units + 1)));
        end++;
    }
    if (*end || !(value >= 0 && value <= most)) {
        (void)fprintf(stderr, "fakecuda: %s=%s is not a number from 0 to %.0f\n", name, text, most);
        abort();
    }
    return value;
}

/* A copy, since the program may change its environment. */
static const char *read_text(const char *name)
{
    const char *text = getenv(name);
    return text && *text ? strdup(text) : NULL;
}

void settings_read(void)
{
    settings = (struct settings){
        .seed = (uint64_t)read_number("FAKECUDA_SEED", 1, 1e19),
        .late_ns = (uint64_t)(read_number("FAKECUDA_LATE_US", 200, 1e9) * 1000),
        .alloc_ns = (uint64_t)(read_number("FAKECUDA_ALLOC_US", 0, 1e9) * 1000),
        .devices = (int)read_number("FAKECUDA_DEVICES", 1, MAX_DEVICES),
        .version = (int)read_number("FAKECUDA_VERSION", 0, FAKECUDA_FUTURE_VERSION),
        .memory = (size_t)read_number("FAKECUDA_MEMORY", 4096.0 * MIB, 1e12),
        .pinned_gbps = read_number("FAKECUDA_PINNED_GBPS", 0, 1e6),
        .pageable_gbps = read_number("FAKECUDA_PAGEABLE_GBPS", 0, 1e6),
        .attributes = read_text("FAKECUDA_ATTRIBUTES"),
        .hide = read_text("FAKECUDA_HIDE"),
        .fail = read_text("FAKECUDA_FAIL"),
        .fail_caller = read_text("FAKECUDA_FAIL_CALLER"),
        .dlsym = read_number("FAKECUDA_DLSYM", 0, 1) != 0,
        .documented_only = read_number("FAKECUDA_DOCUMENTED_ONLY", 0, 1) != 0,
    };
}

bool settings_find(const char *list, const char *name, int *value)
{
    while (list) {
        size_t length = strcspn(list, ",=");
        if (strncmp(list, name, length) == 0 && name[length] == '\0') {
            if (value && list[length] == '=')
                *value = (int)strtol(list + length + 1, NULL, 10);
            return true;
        }
        list = strchr(list, ',');
        if (list)
            list++;
    }
    return false;
}
