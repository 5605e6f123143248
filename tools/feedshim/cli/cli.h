/* What every subcommand needs: exit statuses, messages, allocation and flag parsing. */
#ifndef FEEDSHIM_CLI_CLI_H
#define FEEDSHIM_CLI_CLI_H

#include <getopt.h>
#include <stdbool.h>
#include <stddef.h>

enum {
    CLI_EXIT_USAGE = 2,
    CLI_EXIT_FAILED = 125, /* these three as with env(1) */
    CLI_EXIT_CANNOT_RUN = 126,
    CLI_EXIT_NOT_FOUND = 127,
};

/* One "feedshim: ..." line on stderr, with control characters escaped. */
void cli_message(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Until called with NULL, each message replaces the text in `buffer` instead, without the prefix.
 */
void cli_divert_messages(char *buffer, size_t size);

/* Returns `memory`, an allocator's result. If that is NULL, exits with a message. */
void *cli_check_memory(void *memory) __attribute__((returns_nonnull));
/* calloc and asprintf with that check. The caller frees. */
void *cli_allocate(size_t count, size_t size) __attribute__((returns_nonnull));
char *cli_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

bool cli_is_help(const char *argument);

/* For an argv[1] that the subcommand does not take: prints `help` if it is --help, or else an
 * error. Returns the exit status. */
int cli_help_or_refuse(char **argv, const char *help);

/* For a result of getopt_long(argc, argv, ":h", ...) that the subcommand does not handle: prints
 * `usage` for --help, or else what is wrong with the flag. Returns the exit status. */
int cli_answer_flag(int flag, char **argv, const char *usage);

/* getopt_long for flags that all take a value and may not be abbreviated. Returns the flag's `val`
 * with its value in optarg; or ':', after a message, if the value is missing or is a separate word
 * that starts with "--"; or -1 at the first other word, which stays at argv[optind]. */
int cli_next_exact_flag(int argc, char **argv, const struct option *flags);

/* Opens /dev/null on each of descriptors 0 to 2 that is closed, so that no later file gets that
 * number. They close on exec, so programs that we start still find them closed. */
void cli_reserve_standard_streams(void);

/* Closes every descriptor that came from the caller, but stderr. A copy held beside the job would
 * hide from a pipe's other end that the job has closed it. Our own all close on exec, and stay. */
void cli_close_inherited(void);

#endif
