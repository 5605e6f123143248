#include "cli/cli.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/text.h"

static char *format_list(const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0) {
        fputs("feedshim: out of memory\n", stderr);
        exit(CLI_EXIT_FAILED);
    }
    return text;
}

char *cli_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_list(format, arguments);
    va_end(arguments);
    return text;
}

void cli_message(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_list(format, arguments);
    va_end(arguments);
    char shown[2 * PATH_MAX];
    text_escape(shown, sizeof shown, text);
    fprintf(stderr, "feedshim: %s\n", shown);
    free(text);
}

bool cli_is_help(const char *argument)
{
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

int cli_help_or_refuse(char **argv, const char *help)
{
    if (cli_is_help(argv[1])) {
        fputs(help, stdout);
        return EXIT_SUCCESS;
    }
    cli_message("unexpected argument '%s'; try 'feedshim %s --help'", argv[1], argv[0]);
    return CLI_EXIT_USAGE;
}

bool cli_take_flag(char ***cursor, const char *flag, const char **value)
{
    size_t length = strlen(flag);
    const char *argument = **cursor;
    if (strncmp(argument, flag, length) != 0 || (argument[length] && argument[length] != '='))
        return false;
    char **next = ++*cursor;
    if (argument[length] == '=') {
        *value = argument + length + 1;
    } else if (*next && strncmp(*next, "--", 2) != 0) {
        *value = *next;
        ++*cursor;
    } else {
        *value = NULL;
        cli_message("%s needs a value", flag);
    }
    return true;
}

void cli_reserve_standard_streams(void)
{
    int spare;
    do
        spare = open("/dev/null", O_RDONLY | O_CLOEXEC);
    while (spare >= 0 && spare <= STDERR_FILENO);
    if (spare >= 0)
        close(spare);
}
