#include "common/text.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define NAME_MAX_LENGTH 63

static bool is_displayable(uint32_t code)
{
    bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return !control && !reorders && !surrogate && code <= 0x10ffff;
}

/* The length of the character at `text`; 0 if it has to be escaped. */
static size_t displayable_length(const unsigned char *text)
{
    static const uint32_t smallest_code[] = {0, 0, 0x80, 0x800, 0x10000};
    if (text[0] < 0x80)
        return is_displayable(text[0]);
    if (text[0] < 0xc0 || text[0] >= 0xf8)
        return 0;

    size_t length = 2 + (size_t)(text[0] >= 0xe0) + (size_t)(text[0] >= 0xf0);
    uint32_t code = text[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    return code >= smallest_code[length] && is_displayable(code) ? length : 0;
}

size_t text_escape(char *out, size_t size, const char *text)
{
    size_t used = 0;
    while (*text) {
        size_t length = displayable_length((const unsigned char *)text);
        size_t needed = length ? length : strlen("\\xNN");
        if (used + needed >= size)
            break;
        if (length)
            memcpy(out + used, text, length);
        else
            snprintf(out + used, size - used, "\\x%02x", (unsigned char)*text);
        used += needed;
        text += length ? length : 1;
    }
    if (size)
        out[used] = '\0';
    return used;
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

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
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
            row[j] = smaller(smaller(row[j - 1], above[j]) + 1,
                             above[j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                row[j] = smaller(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[height % 3][width];
}
