#include "common/options.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/path_pattern.h"
#include "common/text.h"
#include "common/units.h"

#define PREFIX_LENGTH (sizeof OPTION_PREFIX - 1)
/* A warning quotes at most this much of a name or value, so that the cause fits on its line. */
#define QUOTED_LENGTH 120
#define MOST_WITHOUT_UNIT 4096

#define OPTION_ROW(member, variable, type, default_text, least, most, help)                        \
    {OPTION_PREFIX variable,          OPTION_TYPE_##type, default_text, help, least, most,         \
     offsetof(struct options, member)},
const struct option_row option_rows[] = {OPTIONS(OPTION_ROW)};
const size_t option_row_count = sizeof option_rows / sizeof *option_rows;

#define YES "on 1 true yes enable enabled"
#define NO "off 0 false no none disable disabled"

/* Spellings, indexed by the value that they stand for. */
static const char *const switches[] = {[false] = NO, [true] = YES, NULL};
static const char *const modes[] = {
    [MODE_OFF] = NO, [MODE_OBSERVE] = "observe", [MODE_ON] = YES, [MODE_EAGER] = "eager", NULL,
};
static const char *const loader_modes[] = {
    [MODE_OFF] = NO, [MODE_OBSERVE] = "observe", [MODE_ON] = YES, NULL};
static const char *const levels[] = {
    [LOG_LEVEL_NONE] = "quiet " NO,
    [LOG_LEVEL_WARN] = "warn warning warnings error",
    [LOG_LEVEL_INFO] = "info " YES,
    [LOG_LEVEL_DEBUG] = "debug 2",
    NULL,
};

const char *option_syntax(const struct option_row *row)
{
    static const char *const syntax[] = {
        [OPTION_TYPE_MODE] = "on|observe|off|eager",
        [OPTION_TYPE_LOADER] = "on|observe|off",
        [OPTION_TYPE_LEVEL] = "none|warn|info|debug",
        [OPTION_TYPE_SWITCH] = "on|off",
        [OPTION_TYPE_SIZE] = "SIZE",
        [OPTION_TYPE_COUNT] = "COUNT",
        [OPTION_TYPE_WORKERS] = "off|auto|COUNT",
        [OPTION_TYPE_PATH] = "none|PATH",
        [OPTION_TYPE_DESTINATION] = "stderr|none|PATH",
        [OPTION_TYPE_INTERNAL] = "TEXT",
    };
    return syntax[row->type];
}

__attribute__((format(printf, 2, 3))) static bool refuse(struct option_error *error,
                                                         const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    return false;
}

/* Copies `text` without the spaces, carriage returns and quotes that env files leave around a
 * value. False if it is too long. */
static bool unwrap(const struct option_row *row, const char *text, char value[OPTION_PATH_MAX])
{
    size_t length = strlen(text);
    while (length && row->type != OPTION_TYPE_INTERNAL) {
        if (text_is_space(text[0])) {
            text++;
            length--;
        } else if (text_is_space(text[length - 1])) {
            length--;
        } else if (length >= 2 && strchr("\"'", text[0]) && text[length - 1] == text[0]) {
            text++;
            length -= 2;
        } else {
            break;
        }
    }
    if (length >= OPTION_PATH_MAX)
        return false;
    memcpy(value, text, length);
    value[length] = '\0';
    return true;
}

static bool parse_word(const struct option_row *row, const char *const *spellings, const char *text,
                       void *member, struct option_error *error)
{
    unsigned value = 0;
    while (spellings[value] && !text_is_one_of(text, spellings[value]))
        value++;
    if (!spellings[value])
        return refuse(error, "expected %s", option_syntax(row));

    if (row->type == OPTION_TYPE_MODE || row->type == OPTION_TYPE_LOADER)
        *(enum mode *)member = (enum mode)value;
    else if (row->type == OPTION_TYPE_LEVEL)
        *(enum log_level *)member = (enum log_level)value;
    else
        *(bool *)member = value;
    return true;
}

static bool parse_number(const struct option_row *row, const char *text, uint64_t *member,
                         struct option_error *error)
{
    if (text_is_one_of(text, "auto")) {
        *member = OPTION_AUTO;
        return true;
    }
    bool is_size = row->type == OPTION_TYPE_SIZE;
    uint64_t value = 0;
    enum units_status status = UNITS_OK;
    if (!text_is_one_of(text, NO))
        status = is_size ? units_parse_size(text, &value) : units_parse_count(text, &value);

    if (status == UNITS_MALFORMED && row->type == OPTION_TYPE_WORKERS)
        return refuse(error, "expected off, auto or a whole number");
    if (status == UNITS_MALFORMED)
        return refuse(error, "expected %s",
                      is_size ? "a size such as 64M or 1.5G" : "a whole number");
    if (status == UNITS_NEGATIVE)
        return refuse(error, "it is negative");
    if (status == UNITS_OVERFLOW || value > row->most)
        return is_size ? refuse(error, "it is above the limit of %s", units_size(row->most).text)
                       : refuse(error, "it is above the limit of %" PRIu64, row->most);
    if (value < row->least)
        return refuse(error, "it is below the minimum of %s", units_size(row->least).text);
    *member = value;
    return true;
}

static bool parse_path(const struct option_row *row, const char *text, char *member,
                       struct option_error *error)
{
    bool takes_stderr = row->type == OPTION_TYPE_DESTINATION;
    const char *problem = path_pattern_check(text);
    if (text_is_one_of(text, NO))
        text = takes_stderr ? "none" : "";
    else if (takes_stderr && text_is_one_of(text, "stderr /dev/stderr " YES))
        text = "stderr";
    else if (text_is_one_of(text, "stdout /dev/stdout -"))
        return refuse(error, "feedshim never writes to the program's stdout");
    else if (text_is_one_of(text, "stderr /dev/stderr " YES))
        return refuse(error, "expected a file's path, such as out/%%h-%%p.json");
    else if (problem)
        return refuse(error, "%s", problem);
    memcpy(member, text, strlen(text) + 1);
    return true;
}

bool option_parse(const struct option_row *row, const char *text, struct options *options,
                  struct option_error *error)
{
    char value[OPTION_PATH_MAX];
    if (!unwrap(row, text, value))
        return refuse(error, "it is longer than %d bytes", OPTION_PATH_MAX - 1);
    const char *defaults = row->type == OPTION_TYPE_WORKERS ? "default" : "auto default";
    text = !value[0] || text_is_one_of(value, defaults) ? row->default_text : value;

    void *member = (char *)options + row->offset;
    switch (row->type) {
    case OPTION_TYPE_MODE:
        return parse_word(row, modes, text, member, error);
    case OPTION_TYPE_LOADER:
        return parse_word(row, loader_modes, text, member, error);
    case OPTION_TYPE_LEVEL:
        return parse_word(row, levels, text, member, error);
    case OPTION_TYPE_SWITCH:
        return parse_word(row, switches, text, member, error);
    case OPTION_TYPE_SIZE:
    case OPTION_TYPE_COUNT:
    case OPTION_TYPE_WORKERS:
        return parse_number(row, text, member, error);
    case OPTION_TYPE_PATH:
    case OPTION_TYPE_DESTINATION:
        return parse_path(row, text, member, error);
    case OPTION_TYPE_INTERNAL:
        break;
    }
    memcpy(member, text, strlen(text) + 1);
    return true;
}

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

/* No pool or cache of a page or less is of use, so a bare number that small has lost its unit. */
static void warn_if_unit_is_missing(const struct option_row *row, const struct options *options,
                                    const char *text)
{
    const uint64_t *bytes = (const void *)((const char *)options + row->offset);
    bool is_memory = bytes == &options->pool_size || bytes == &options->device_pool_size ||
                     bytes == &options->alloc_cache;
    if (is_memory && *bytes > 0 && *bytes <= MOST_WITHOUT_UNIT && !strpbrk(text, "BbKkMmGgTt"))
        log_warn("%s=%" PRIu64 " means %" PRIu64 " bytes; did you mean %" PRIu64 "M?", row->name,
                 *bytes, *bytes, *bytes);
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
    else if (value)
        warn_if_unit_is_missing(row, options, value);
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
