/* The library's option table as command-line flags: FEEDSHIM_POOL_SIZE is --pool-size. */
#ifndef FEEDSHIM_CLI_OPTION_FLAGS_H
#define FEEDSHIM_CLI_OPTION_FLAGS_H

#include <stdbool.h>

#include "common/options.h"

#define RUN_DIR_VARIABLE OPTION_PREFIX "RUN_DIR"

/* Sets the variable for the flag at **cursor and moves past it; or says what is wrong. */
bool flags_take(char ***cursor);

/* Reads the environment as the library will, but refuses, with a message, what it would warn of. */
bool flags_read_environment(struct options *options);

void flags_print_help(void);

/* Prints a row's help under its heading: indented, and wrapped. */
void flags_print_description(const struct option_row *row);

#endif
