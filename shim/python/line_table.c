#include "python/line_table.h"

#include "common/numbers.h"
#include "common/safe_read.h"

#define LARGEST_TABLE MIB
#define END (-1)
#define NO_LINE (-128)    /* as a change of line, in 3.10 */
#define STARTS_ENTRY 0x80 /* from 3.11, as are the rest */
#define NUMBER_GOES_ON 0x40
#define FORM_SAME_LINE 10 /* 11 and 12 are one and two lines on */
#define FORM_NO_COLUMNS 13
#define FORM_LONG 14

struct reader {
    uintptr_t next, end;
    size_t used, filled;
    unsigned char bytes[512];
};

static int next_byte(struct reader *reader)
{
    if (reader->used == reader->filled) {
        size_t size = min_u64(reader->end - reader->next, sizeof reader->bytes);
        if (!size || !safe_read(reader->bytes, reader->next, size))
            return END;
        reader->next += size;
        reader->filled = size;
        reader->used = 0;
    }
    return reader->bytes[reader->used++];
}

/* Pairs of a length and a change of line. The change applies after the length in 3.9, and to it in
 * 3.10. */
static int64_t find_in_pairs(struct reader *reader, unsigned minor, intptr_t offset)
{
    int64_t line = 0;
    for (int length; offset >= 0 && (length = next_byte(reader)) != END;) {
        int change = (next_byte(reader) ^ 0x80) - 0x80;
        offset -= length;
        if (minor == 9 ? offset >= 0 : change != NO_LINE)
            line += change;
    }
    return line;
}

/* Six bits to a byte, the lowest first; the very lowest is the sign. */
static int64_t read_signed(struct reader *reader)
{
    int64_t number = 0;
    int byte = NUMBER_GOES_ON;
    for (unsigned shift = 0; byte & NUMBER_GOES_ON && shift < 32; shift += 6) {
        byte = next_byte(reader);
        number |= (int64_t)(byte & (NUMBER_GOES_ON - 1)) << shift;
    }
    return number & 1 ? -(number >> 1) : number >> 1;
}

/* An entry's first byte has its form and how many two-byte units it covers. Columns are skipped. */
static int64_t find_in_entries(struct reader *reader, intptr_t offset)
{
    int64_t line = 0;
    for (int byte; offset >= 0 && (byte = next_byte(reader)) != END;) {
        if (!(byte & STARTS_ENTRY))
            continue;
        int form = byte >> 3 & 15;
        if (form == FORM_NO_COLUMNS || form == FORM_LONG)
            line += read_signed(reader);
        else if (form > FORM_SAME_LINE && form < FORM_NO_COLUMNS)
            line += form - FORM_SAME_LINE;
        offset -= (intptr_t)2 * ((byte & 7) + 1);
    }
    return line;
}

int64_t line_table_find(unsigned minor, uintptr_t table, size_t size, intptr_t offset)
{
    struct reader reader = {.next = table, .end = table + min_u64(size, LARGEST_TABLE)};
    return minor < 11 ? find_in_pairs(&reader, minor, offset) : find_in_entries(&reader, offset);
}
