#include "report/screen.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LINE_SIZE 512
#define CUT_MARK "..."

/* wcwidth needs a locale. No character before U+1100 is wide, so this never counts short. */
static unsigned width_of(uint32_t character)
{
    return character >= 0x1100 && utf8_is_plain(character) ? 2 : 1;
}

static unsigned columns_of(const struct screen *screen)
{
    return screen->columns ? screen->columns : SCREEN_COLUMNS;
}

static void put(struct screen *screen, const char *text, const char *end)
{
    while (text < end) {
        const char *start = text;
        uint32_t character = utf8_next(&text);
        screen->column += width_of(character);
        if (screen->column > columns_of(screen))
            return;
        if (utf8_is_plain(character))
            strbuf_append(&screen->out, start, (size_t)(text - start));
        else
            strbuf_put(&screen->out, "?");
    }
}

void screen_print(struct screen *screen, const char *format, ...)
{
    char text[LINE_SIZE] = "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    put(screen, text, text + strlen(text));
}

void screen_item(struct screen *screen, const char *format, ...)
{
    char text[LINE_SIZE] = "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    const char *separator = screen->in_list ? "; " : "";
    if (screen->column + strlen(separator) + strlen(text) > columns_of(screen))
        return;
    screen_print(screen, "%s%s", separator, text);
    screen->in_list = true;
}

static void put_word(struct screen *screen, const char *text, const char *end)
{
    unsigned column = screen->column;
    const char *last_cut = text;
    for (const char *at = text; at < end && column <= columns_of(screen);) {
        column += width_of(utf8_next(&at));
        last_cut = column + strlen(CUT_MARK) <= columns_of(screen) ? at : last_cut;
    }
    put(screen, text, column > columns_of(screen) ? last_cut : end);
    if (column > columns_of(screen))
        screen_print(screen, CUT_MARK);
}

void screen_words(struct screen *screen, const char *text, unsigned indent)
{
    for (const char *gap = ""; *text; gap = " ") {
        size_t length = strcspn(text, " ");
        if (*gap && screen->column + 1 + length > columns_of(screen)) {
            screen_end_line(screen);
            screen_pad(screen, indent);
        } else {
            screen_print(screen, "%s", gap);
        }
        put_word(screen, text, text + length);
        text += length + (text[length] == ' ');
    }
}

void screen_paragraph(struct screen *screen, const char *text, unsigned indent)
{
    screen_words(screen, text, indent);
    screen_end_line(screen);
}

void screen_label(struct screen *screen, const char *label)
{
    screen_style(screen, STYLE_LABEL);
    screen_print(screen, "  %s", label);
    screen_style(screen, STYLE_PLAIN);
    screen_pad(screen, SCREEN_INDENT);
}

void screen_pad(struct screen *screen, unsigned column)
{
    if (screen->column < column)
        screen_print(screen, "%*s", (int)(column - screen->column), "");
}

void screen_style(struct screen *screen, const char *style)
{
    if (screen->colour)
        strbuf_print(&screen->out, "\033[%sm", style);
}

void screen_end_line(struct screen *screen)
{
    strbuf_put(&screen->out, "\n");
    screen->column = 0;
    screen->lines++;
    screen->in_list = false;
}

bool report_wants_colour(int descriptor)
{
    const char *no_colour = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return !(no_colour && *no_colour) && !(terminal && strcmp(terminal, "dumb") == 0) &&
           isatty(descriptor);
}
