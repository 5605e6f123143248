#include "common/report.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void report_init(struct report *report, const struct options *options)
{
    memset(report, 0, sizeof *report);
    report->rank = REPORT_UNSET;
    report->mode = options->mode;
#define COPY_OPTION(kind, member, key) report->options.member = options->member;
    REPORT_OPTIONS_FIELDS(COPY_OPTION)
#undef COPY_OPTION
}

void report_set_text(char *field, size_t size, const char *text)
{
    static const char cut[] = "...";
    size_t length = strlen(text);
    if (length >= size) {
        const char *end = text + length;
        text = end - (size - sizeof cut);
        while (((unsigned char)*text & 0xc0) == 0x80) /* inside a UTF-8 sequence */
            text++;
        length = (size_t)(end - text);
        field = stpcpy(field, cut);
    }
    memcpy(field, text, length + 1);
}

enum copy_class report_copy_class(enum pass_reason reason)
{
    switch (reason) {
    case PASS_NONE:
        return COPY_STAGED;
    case PASS_PINNED:
        return COPY_PINNED;
    case PASS_SMALL:
    case PASS_SMALL_BEHIND_WORK:
        return COPY_SMALL;
    default:
        return COPY_PAGEABLE;
    }
}

uint64_t report_idle_ns(const struct report *report)
{
    uint64_t idle_ns = 0;
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        idle_ns += report->idle_by_cause[cause];
    return idle_ns;
}

#define ADD_MEMBER(kind, member, key) sum.member += part->member;

struct report_copies report_all_copies(const struct report_direction *direction)
{
    struct report_copies sum = {0};
    for (int i = 0; i < COPY_CLASS_COUNT; i++) {
        const struct report_copies *part = &direction->classes[i];
        REPORT_COPIES_FIELDS(ADD_MEMBER)
    }
    return sum;
}

struct report_allocations report_all_allocations(const struct report *report)
{
    struct report_allocations sum = {0};
    for (int i = 0; i < ALLOC_KIND_COUNT; i++) {
        const struct report_allocations *part = &report->allocations[i];
        REPORT_ALLOCATIONS_FIELDS(ADD_MEMBER)
    }
    return sum;
}

bool report_wants_colour(int descriptor)
{
    const char *no_colour = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return !(no_colour && *no_colour) && !(terminal && strcmp(terminal, "dumb") == 0) &&
           isatty(descriptor);
}
