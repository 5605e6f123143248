#include "common/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

#include "common/safe_write.h"
#include "common/text.h"

#define LINE_SIZE 1024

static _Atomic enum log_level threshold = LOG_LEVEL_WARN;
static atomic_ullong warnings;

void log_set_level(enum log_level level)
{
    threshold = level;
}

static void write_line(const char *prefix, const char *message)
{
    char line[LINE_SIZE];
    size_t length = text_escape(line, sizeof line, prefix);
    length += text_escape(line + length, sizeof line - length, message);
    line[length] = '\n';
    safe_write_stderr(line, length + 1);
}

static void write_formatted(const char *prefix, const char *format, va_list arguments)
{
    int saved_errno = errno;
    char message[LINE_SIZE];
    if (vsnprintf(message, sizeof message, format, arguments) >= 0)
        write_line(prefix, message);
    errno = saved_errno;
}

void log_warn(const char *format, ...)
{
    if (threshold < LOG_LEVEL_WARN)
        return;
    unsigned long long earlier = threshold == LOG_LEVEL_DEBUG ? 0 : warnings++;
    if (earlier == LOG_WARNING_CAP)
        write_line("feedshim: warning: ",
                   "further warnings are hidden; FEEDSHIM_LOG=debug shows all");
    if (earlier >= LOG_WARNING_CAP)
        return;

    va_list arguments;
    va_start(arguments, format);
    write_formatted("feedshim: warning: ", format, arguments);
    va_end(arguments);
}

void log_info(const char *format, ...)
{
    if (threshold < LOG_LEVEL_INFO)
        return;
    va_list arguments;
    va_start(arguments, format);
    write_formatted("feedshim: ", format, arguments);
    va_end(arguments);
}

void log_debug(const char *format, ...)
{
    if (threshold < LOG_LEVEL_DEBUG)
        return;
    va_list arguments;
    va_start(arguments, format);
    write_formatted("feedshim: debug: ", format, arguments);
    va_end(arguments);
}
