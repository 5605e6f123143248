#include "report/sentence.h"

#include <stdarg.h>
#include <stdio.h>

#include "report/format.h"

struct sentence sentence(const char *format, ...)
{
    struct sentence made = {""};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(made.text, sizeof made.text, format, arguments);
    va_end(arguments);
    return made;
}

struct sentence sentence_at(const char *where)
{
    return where ? sentence(" at %s", format_site(where, FORMAT_SITE_BYTES).text)
                 : (struct sentence){""};
}
