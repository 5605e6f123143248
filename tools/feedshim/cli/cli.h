/* Small things that every subcommand needs. */
#ifndef FEEDSHIM_CLI_CLI_H
#define FEEDSHIM_CLI_CLI_H

#include <stdbool.h>

enum {
    CLI_EXIT_USAGE = 2,
    CLI_EXIT_FAILED = 125, /* these three as with env(1) */
    CLI_EXIT_CANNOT_RUN = 126,
    CLI_EXIT_NOT_FOUND = 127,
};

/* One "feedshim: ..." line on stderr, with control characters escaped. */
void cli_message(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A string for the caller to free. Exits when memory runs out. */
char *cli_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

bool cli_is_help(const char *argument);

/* For a subcommand without arguments that was given one: answers it and returns the exit status. */
int cli_help_or_refuse(char **argv, const char *help);

/* If **cursor is `flag`, takes its value ("--flag=VALUE" or "--flag VALUE") and moves past both.
 * A missing value is reported, and stored as NULL. */
bool cli_take_flag(char ***cursor, const char *flag, const char **value);

/* Keeps what we open later from becoming a standard stream that the caller left closed. Programs
 * that we start still find it closed. */
void cli_reserve_standard_streams(void);

#endif
