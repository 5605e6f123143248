/* feedshim options: lists the FEEDSHIM_* variables and checks their values. */
#include <stdio.h>
#include <stdlib.h>

#include "cli/cli.h"
#include "cli/option_flags.h"
#include "commands.h"
#include "common/text.h"

static const char help[] =
    "Usage: feedshim options\n\n"
    "Lists the library's variables with their defaults, and the value of each that is set.\n"
    "Exits with 1 if one of those is not valid. 'feedshim run' takes each as a flag too.\n";

int options_main(int argc, char **argv)
{
    if (argc > 1)
        return cli_help_or_refuse(argv, help);
    for (const struct option_row *row = option_rows; row < option_rows + option_row_count; row++) {
        const char *value = getenv(row->name);
        printf("%s=%s  (default: %s)\n", row->name, option_syntax(row), row->default_text);
        option_flags_print_description(row);
        if (value && *value) {
            char shown[OPTION_PATH_MAX];
            text_escape(shown, sizeof shown, value);
            printf("      now set to: %s\n", shown);
        }
    }
    fflush(stdout);
    struct options options;
    return option_flags_read_environment(&options) ? EXIT_SUCCESS : EXIT_FAILURE;
}
