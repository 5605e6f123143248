/* A libFuzzer target for the option and path-pattern parsers. The input is one value, and also,
 * line by line, an environment. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/options.h"
#include "common/path_pattern.h"
#include "common/ranks.h"
#include "common/sysfs.h"
#include "common/text.h"

#define ENTRIES_MAX 16

/* glibc's setenv keeps every value for ever, so each variable gets one buffer that is rewritten. */
struct variable {
    char entry[512];
};

static void set_variable(struct variable *variable, const char *name, const char *value)
{
    snprintf(variable->entry, sizeof variable->entry, "%s=%s", name, value);
    putenv(variable->entry);
}

static size_t count_slashes(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += *text == '/';
    return count;
}

static void check_value(const struct option_row *row, const char *text)
{
    static const struct options untouched;
    static struct options options;
    struct option_error error = {{0}};
    memset(&options, 0, sizeof options);
    if (!option_parse(row, text, &options, &error)) {
        assert(error.text[0]);
        assert(memcmp((const char *)&options, (const char *)&untouched, sizeof options) == 0);
    } else if (row->type == OPTION_TYPE_SIZE || row->type == OPTION_TYPE_COUNT) {
        uint64_t value;
        memcpy(&value, (const char *)&options + row->offset, sizeof value);
        assert(value == OPTION_AUTO ? strcmp(row->default_text, "auto") == 0
                                    : value >= row->least && value <= row->most);
    }
}

/* Whatever a variable holds, it neither adds a folder nor leaves one. */
static void check_paths(const char *text)
{
    char path[256];
    static struct variable substituted;
    set_variable(&substituted, "V", text);
    if (!path_pattern_expand("/out/.%q{V}/%q{V}/file", path, sizeof path))
        assert(count_slashes(path) == 4 && !strstr(path, "/../") && !strstr(path, "//"));
    if (!path_pattern_expand(text, path, sizeof path))
        assert(path[0] == '/' && !path_pattern_check(text));
    assert(text[0] != '/' || !path[0] || count_slashes(path) == count_slashes(text));
}

static void check_escape(const char *text)
{
    char once[64];
    char twice[64];
    size_t length = text_escape(once, sizeof once, text);
    assert(length == strlen(once));
    for (const char *c = once; *c; c++)
        assert((unsigned char)*c >= ' ');
    text_escape(twice, sizeof twice, once);
    assert(strcmp(once, twice) == 0);
}

static void check_environment(char *lines)
{
    static struct options options;
    char *entries[ENTRIES_MAX + 1] = {"FEEDSHIM_LOG=none"};
    for (size_t i = 1; lines && i < ENTRIES_MAX; i++)
        entries[i] = strsep(&lines, "\n");
    options_load(&options, entries);
    assert(options.mode <= MODE_EAGER && options.report[0] && options.pool_size != OPTION_AUTO);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    if (!text)
        return 0;
    for (size_t i = 0; i < option_row_count; i++)
        check_value(&option_rows[i], text);
    check_paths(text);
    check_escape(text);

    cpu_set_t cpus;
    unsigned listed = sysfs_parse_list(text, &cpus);
    assert(!listed || (unsigned)CPU_COUNT(&cpus) <= listed);
    static struct variable tasks;
    set_variable(&tasks, "SLURM_STEP_TASKS_PER_NODE", text);
    assert(ranks_on_node().count >= 1);

    check_environment(text);
    free(text);
    return 0;
}
