/* What a JPEG or PNG file in memory says of itself. The bytes may be anything. Any thread, no lock.
 */
#ifndef FEEDSHIM_FETCH_FORMATS_H
#define FEEDSHIM_FETCH_FORMATS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum format {
    FORMAT_OTHER, /* also any irregular file, and all but 8-bit pixels in plain order */
    FORMAT_JPEG,
    FORMAT_PNG,
};

struct header {
    int32_t format;
    int32_t width, height;
    int32_t channels;
    uint16_t has_palette, is_progressive;
};

struct header formats_read_header(const uint8_t *bytes, size_t size);

/* A range of the file that Pillow reads at once, and hands to its decoder. */
struct piece {
    size_t start, end;
    size_t chunk_end; /* of a PNG's IDAT chunk, or of a JPEG file */
};

/* Moves on from `piece`, which starts zeroed, by at most `block` bytes. False at the end. */
bool formats_next_piece(const uint8_t *bytes, size_t size, enum format format, size_t block,
                        struct piece *piece);

#endif
