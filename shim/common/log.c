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

void log_at(enum log_level level, const char *format, ...)
{
    static const char *const prefixes[] = {
        [LOG_LEVEL_WARN] = "feedshim: warning: ",
        [LOG_LEVEL_INFO] = "feedshim: ",
        [LOG_LEVEL_DEBUG] = "feedshim: debug: ",
    };
    if (threshold < level)
        return;
    bool is_capped = level == LOG_LEVEL_WARN && threshold != LOG_LEVEL_DEBUG;
    unsigned long long earlier = is_capped ? warnings++ : 0;
    if (earlier == LOG_WARNING_CAP)
        write_line(prefixes[level], "further warnings are hidden; FEEDSHIM_LOG=debug shows all");
    if (earlier >= LOG_WARNING_CAP)
        return;

    int saved_errno = errno;
    char message[LINE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    if (vsnprintf(message, sizeof message, format, arguments) >= 0)
        write_line(prefixes[level], message);
    va_end(arguments);
    errno = saved_errno;
}
