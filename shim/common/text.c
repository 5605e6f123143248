#include "common/text.h"

#include <stdint.h>
#include <string.h>

#include "common/numbers.h"
#include "common/strbuf.h"

#define NAME_MAX_LENGTH 63

size_t text_escape(char *buffer, size_t size, const char *text)
{
    struct strbuf out = strbuf_start(buffer, size);
    while (*text && !out.overflowed) {
        const char *start = text;
        if (utf8_is_plain(utf8_next(&text))) {
            strbuf_append(&out, start, (size_t)(text - start));
        } else {
            strbuf_print(&out, "\\x%02x", (unsigned char)*start);
            text = start + 1;
        }
    }
    return out.length;
}

bool text_is_one_of(const char *word, const char *words)
{
    while (*words) {
        size_t length = strcspn(words, " ");
        size_t same = 0;
        while (same < length && text_lower(word[same]) == text_lower(words[same]))
            same++;
        if (same == length && !word[same])
            return true;
        words += length + (words[length] == ' ');
    }
    return false;
}

static bool same_letter(char a, char b)
{
    return text_lower(a) == text_lower(b);
}

size_t text_distance(const char *a, const char *b)
{
    size_t height = strlen(a);
    size_t width = strlen(b);
    if (width > NAME_MAX_LENGTH)
        return SIZE_MAX;

    size_t rows[3][NAME_MAX_LENGTH + 1] = {{0}};
    for (size_t j = 0; j <= width; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= height; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3];
        const size_t *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= width; j++) {
            row[j] = min_u64(min_u64(row[j - 1], above[j]) + 1,
                             above[j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                row[j] = min_u64(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[height % 3][width];
}

void text_set(char *field, size_t size, const char *text)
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
