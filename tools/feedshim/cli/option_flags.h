/* The library's option table as command-line flags: FEEDSHIM_POOL_SIZE is --pool-size. */
#ifndef FEEDSHIM_CLI_OPTION_FLAGS_H
#define FEEDSHIM_CLI_OPTION_FLAGS_H

#include <stdbool.h>

#include "common/options.h"

/* Sets the variable of each leading flag in argv, and stores the value of the subcommand's one
 * `own_flag` (named without dashes). Leaves optind at the first other word. False after a message
 * about a missing or bad value. */
bool option_flags_take(int argc, char **argv, const char *own_flag, const char **own_value);

/* Says that `argument` is not a flag, and suggests a similar one. */
void option_flags_refuse(const char *argument);

/* Reads the environment as the library will, but refuses, with a message, what it would warn of. */
bool option_flags_read_environment(struct options *options);

void option_flags_print_help(void);

/* Prints a row's help under its heading: indented, and wrapped. */
void option_flags_print_description(const struct option_row *row);

#endif
