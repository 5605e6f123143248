/* The option table, and reading it from an environment. */
#include "common/options.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/text.h"

#define PREFIX_LENGTH (sizeof OPTION_PREFIX - 1)
/* Of a name or value that a warning quotes: the cause must still fit on the line. */
#define QUOTED_LENGTH 120

#define OPTION_ROW(member, variable, type, default_text, least, most, help)                        \
    {OPTION_PREFIX variable,          OPTION_TYPE_##type, default_text, help, least, most,         \
     offsetof(struct options, member)},
const struct option_row option_rows[] = {OPTIONS(OPTION_ROW)};
const size_t option_row_count = sizeof option_rows / sizeof *option_rows;

static bool has_prefix(const char *name)
{
    for (size_t i = 0; i < PREFIX_LENGTH; i++)
        if (text_lower(name[i]) != text_lower(OPTION_PREFIX[i]))
            return false;
    return true;
}

const struct option_row *option_suggest(const char *name)
{
    if (has_prefix(name))
        name += PREFIX_LENGTH;
    const struct option_row *best = NULL;
    size_t best_distance = SIZE_MAX;
    for (size_t i = 0; i < option_row_count; i++) {
        const char *known = option_rows[i].name + PREFIX_LENGTH;
        size_t distance = text_distance(name, known);
        bool misspelt = distance <= strlen(known) / 3;
        bool overlaps = strlen(name) >= 3 && (strstr(name, known) || strstr(known, name));
        if ((misspelt || overlaps) && distance < best_distance) {
            best = &option_rows[i];
            best_distance = distance;
        }
    }
    return best;
}

/* The value if `entry` sets the row's variable, else NULL. */
static const char *value_for(const struct option_row *row, const char *entry)
{
    size_t length = strlen(row->name);
    return strncmp(entry, row->name, length) == 0 && entry[length] == '=' ? entry + length + 1
                                                                          : NULL;
}

static void load_row(const struct option_row *row, struct options *options,
                     char *const *environment)
{
    struct option_error error;
    option_parse(row, row->default_text, options, &error);

    const char *value = NULL;
    for (; *environment && !value; environment++)
        value = value_for(row, *environment);
    if (value && !option_parse(row, value, options, &error))
        log_warn("%s=\"%.*s%s\": %s; using the default, %s", row->name, QUOTED_LENGTH, value,
                 strlen(value) > QUOTED_LENGTH ? "..." : "", error.text, row->default_text);
}

static void warn_if_unknown(const char *entry)
{
    size_t length = strcspn(entry, "=");
    if (strncmp(entry, OPTION_PREFIX, PREFIX_LENGTH) != 0 || !entry[length] || !entry[length + 1])
        return;
    for (size_t i = 0; i < option_row_count; i++)
        if (value_for(&option_rows[i], entry))
            return;

    char name[QUOTED_LENGTH + 1];
    snprintf(name, sizeof name, "%.*s", length < QUOTED_LENGTH ? (int)length : QUOTED_LENGTH,
             entry);
    const struct option_row *meant = option_suggest(name);
    if (meant)
        log_warn("%s is not an option; did you mean %s?", name, meant->name);
    else
        log_warn("%s is not an option; `feedshim options` lists them", name);
}

void options_load(struct options *options, char *const *environment)
{
    static char *const empty[] = {NULL};
    if (!environment) /* as clearenv leaves it */
        environment = empty;

    /* The log level comes first, as it governs the warnings about the others. */
    for (size_t i = 0; i < option_row_count; i++)
        if (option_rows[i].type == OPTION_TYPE_LEVEL)
            load_row(&option_rows[i], options, environment);
    log_set_level(options->log);
    for (size_t i = 0; i < option_row_count; i++)
        if (option_rows[i].type != OPTION_TYPE_LEVEL)
            load_row(&option_rows[i], options, environment);
    for (; *environment; environment++)
        warn_if_unknown(*environment);
}

static struct options process_options;

static void load_process_options(void)
{
    options_load(&process_options, environ);
}

const struct options *options_get(void)
{
    static pthread_once_t loaded = PTHREAD_ONCE_INIT;
    pthread_once(&loaded, load_process_options);
    return &process_options;
}
