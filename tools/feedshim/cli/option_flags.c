#include "cli/option_flags.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"

enum {
    HELP_INDENT = 6,
    HELP_WIDTH = 80,
};

/* What getopt_long returns for our flags: above any character. */
enum {
    OWN_FLAG = 256,
    FIRST_ROW,
};

struct flag {
    char text[64];
};

static struct flag flag_of(const struct option_row *row)
{
    struct flag flag;
    snprintf(flag.text, sizeof flag.text, "--%s", row->name + strlen(OPTION_PREFIX));
    for (char *c = flag.text; *c; c++)
        *c = (char)(*c == '_' ? '-' : tolower((unsigned char)*c));
    return flag;
}

static bool has_flag(const struct option_row *row)
{
    return row->type != OPTION_TYPE_INTERNAL;
}

static bool parse(const struct option_row *row, const char *given_as, const char *text,
                  struct options *options)
{
    struct option_error error;
    if (option_parse(row, text, options, &error))
        return true;
    cli_message("%s cannot be '%.200s': %s", given_as, text, error.text);
    return false;
}

void option_flags_refuse(const char *argument)
{
    const char *word = argument + strspn(argument, "-");
    char *name = cli_format("%.*s", (int)strcspn(word, "="), word);
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    const struct option_row *near = option_suggest(name);
    if (near && has_flag(near))
        cli_message("unknown flag '%s'; did you mean %s?", argument, flag_of(near).text);
    else
        cli_message("unknown flag '%s'; try 'feedshim run --help'", argument);
    free(name);
}

static bool set_variable(const struct option_row *row, const char *text)
{
    struct options scratch;
    if (!parse(row, flag_of(row).text, text, &scratch))
        return false;
    if (setenv(row->name, text, 1) == 0)
        return true;
    cli_message("cannot set %s: %s", row->name, strerror(errno));
    return false;
}

bool option_flags_take(int argc, char **argv, const char *own_flag, const char **own_value)
{
    struct flag *names = cli_allocate(option_row_count, sizeof *names);
    struct option *flags = cli_allocate(option_row_count + 2, sizeof *flags);
    size_t count = 0;
    flags[count++] = (struct option){own_flag, required_argument, NULL, OWN_FLAG};
    for (size_t i = 0; i < option_row_count; i++) {
        names[i] = flag_of(&option_rows[i]);
        if (has_flag(&option_rows[i]))
            flags[count++] =
                (struct option){names[i].text + 2, required_argument, NULL, FIRST_ROW + (int)i};
    }
    bool valid = true;
    for (int flag; valid && (flag = cli_next_exact_flag(argc, argv, flags)) != -1;) {
        if (flag == OWN_FLAG)
            *own_value = optarg;
        else
            valid = flag >= FIRST_ROW && set_variable(&option_rows[flag - FIRST_ROW], optarg);
    }
    free(flags);
    free(names);
    return valid;
}

bool option_flags_read_environment(struct options *options)
{
    bool valid = true;
    for (const struct option_row *row = option_rows; row < option_rows + option_row_count; row++) {
        const char *text = getenv(row->name);
        valid &= parse(row, row->name, text ? text : "", options);
    }
    return valid;
}

void option_flags_print_description(const struct option_row *row)
{
    for (const char *rest = row->help; *rest; rest += strspn(rest, " ")) {
        size_t length = strlen(rest);
        if (length > HELP_WIDTH - HELP_INDENT) {
            const char *space = memrchr(rest, ' ', HELP_WIDTH - HELP_INDENT + 1);
            length = space ? (size_t)(space - rest) : length;
        }
        printf("%*s%.*s\n", HELP_INDENT, "", (int)length, rest);
        rest += length;
    }
}

void option_flags_print_help(void)
{
    for (const struct option_row *row = option_rows; row < option_rows + option_row_count; row++) {
        if (!has_flag(row))
            continue;
        printf("  %s %s  (default: %s)\n", flag_of(row).text, option_syntax(row),
               row->default_text);
        option_flags_print_description(row);
    }
}
