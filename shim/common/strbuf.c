#include "common/strbuf.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct strbuf strbuf_start(char *buffer, size_t size)
{
    buffer[0] = '\0';
    return (struct strbuf){.buffer = buffer, .size = size};
}

static void advance(struct strbuf *out, size_t length)
{
    if (length < out->size - out->length)
        out->length += length;
    else
        out->overflowed = true;
    out->buffer[out->length] = '\0';
}

void strbuf_append(struct strbuf *out, const char *bytes, size_t length)
{
    if (length < out->size - out->length)
        memcpy(out->buffer + out->length, bytes, length);
    advance(out, length);
}

void strbuf_put(struct strbuf *out, const char *text)
{
    strbuf_append(out, text, strlen(text));
}

void strbuf_print(struct strbuf *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(out->buffer + out->length, out->size - out->length, format, arguments);
    va_end(arguments);
    advance(out, length < 0 ? SIZE_MAX : (size_t)length);
}

void strbuf_fixed(struct strbuf *out, uint64_t value, int decimals)
{
    for (; decimals > 1 && value % 10 == 0; decimals--)
        value /= 10;
    uint64_t scale = 1;
    for (int i = 0; i < decimals; i++)
        scale *= 10;
    strbuf_print(out, "%" PRIu64 ".%0*" PRIu64, value / scale, decimals, value % scale);
}

void strbuf_json_string(struct strbuf *out, const char *text)
{
    strbuf_put(out, "\"");
    while (*text) {
        const char *start = text;
        uint32_t character = utf8_next(&text);
        if (character == '"' || character == '\\')
            strbuf_print(out, "\\%c", *start);
        else if (utf8_is_plain(character))
            strbuf_append(out, start, (size_t)(text - start));
        else
            strbuf_print(out, "\\u%04" PRIx32, character);
    }
    strbuf_put(out, "\"");
}

uint32_t utf8_next(const char **text)
{
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)(*text)++;
    if (bytes[0] < 0x80)
        return bytes[0];
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return UTF8_INVALID;
    int extra = 1 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t character = bytes[0] & (0x3fU >> extra);
    for (int i = 1; i <= extra; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return UTF8_INVALID;
        character = character << 6 | (bytes[i] & 0x3fU);
    }
    bool is_surrogate = character >= 0xd800 && character <= 0xdfff;
    if (character < smallest[extra] || character > 0x10ffff || is_surrogate)
        return UTF8_INVALID;
    *text += extra;
    return character;
}

bool utf8_is_plain(uint32_t character)
{
    bool is_control = character < 0x20 || (character >= 0x7f && character < 0xa0);
    bool is_layout = (character >= 0x2028 && character <= 0x202e) ||
                     (character >= 0x2066 && character <= 0x2069);
    return !is_control && !is_layout && character != UTF8_INVALID;
}
