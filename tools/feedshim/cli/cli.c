#include "cli/cli.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/text.h"

void *cli_check_memory(void *memory)
{
    if (!memory) {
        fputs("feedshim: out of memory\n", stderr);
        exit(CLI_EXIT_FAILED);
    }
    return memory;
}

void *cli_allocate(size_t count, size_t size)
{
    return cli_check_memory(calloc(count ? count : 1, size));
}

static char *format_list(const char *format, va_list arguments)
{
    char *text;
    return cli_check_memory(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *cli_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_list(format, arguments);
    va_end(arguments);
    return text;
}

static char *diversion;
static size_t diversion_size;

void cli_divert_messages(char *buffer, size_t size)
{
    diversion = buffer;
    diversion_size = size;
}

void cli_message(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_list(format, arguments);
    va_end(arguments);
    char shown[2 * PATH_MAX];
    text_escape(shown, sizeof shown, text);
    if (diversion)
        text_set(diversion, diversion_size, shown);
    else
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

int cli_answer_flag(int flag, char **argv, const char *usage)
{
    if (flag == 'h') {
        fputs(usage, stdout);
        return EXIT_SUCCESS;
    }
    const char *argument = argv[optind - 1];
    if (flag == ':')
        cli_message("%s needs a value; try 'feedshim %s --help'", argument, argv[0]);
    else if (strncmp(argument, "--", 2) == 0 && (optopt == 0 || strchr(argument, '=')))
        cli_message("unknown option '%s'; try 'feedshim %s --help'", argument, argv[0]);
    else
        cli_message("unknown option '-%c'; try 'feedshim %s --help'", optopt, argv[0]);
    return CLI_EXIT_USAGE;
}

int cli_next_exact_flag(int argc, char **argv, const struct option *flags)
{
    int start = optind;
    const char *word = argv[start];
    if (!word || strncmp(word, "--", 2) != 0)
        return -1;
    int flag = getopt_long(argc, argv, "+:", flags, NULL);
    int wanted = flag == ':' ? optopt : flag;
    while (flags->name && flags->val != wanted)
        flags++;
    if (!flags->name || strlen(flags->name) != strcspn(word + 2, "=")) {
        optind = start;
        return -1;
    }
    if (flag == ':' || (!strchr(word, '=') && strncmp(optarg, "--", 2) == 0)) {
        cli_message("%s needs a value", word);
        return ':';
    }
    return flag;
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

void cli_close_inherited(void)
{
    DIR *listing = opendir("/proc/self/fd");
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (text_is_digit(entry->d_name[0]) && descriptor != STDERR_FILENO &&
            fcntl(descriptor, F_GETFD) == 0)
            close(descriptor);
    }
    closedir(listing);
}
