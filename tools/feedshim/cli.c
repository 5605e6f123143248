#include "cli.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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
    for (char *c = text; *c; c++)
        if (iscntrl((unsigned char)*c))
            *c = '?';
    fprintf(stderr, "feedshim: %s\n", text);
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
