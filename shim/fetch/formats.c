#include "fetch/formats.h"

#include <string.h>

#include "common/numbers.h"

#define MAX_SIDE 32767
#define PNG_START "\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
#define PNG_HEADER_END 29

enum jpeg_marker {
    BASELINE_FRAME = 0xc0,
    PROGRESSIVE_FRAME = 0xc2,
    HUFFMAN_TABLES = 0xc4,
    START_OF_SCAN = 0xda,
    QUANTIZATION_TABLES = 0xdb,
    RESTART_INTERVAL = 0xdd,
    FIRST_APPLICATION = 0xe0,
    LAST_APPLICATION = 0xef,
    COMMENT = 0xfe,
};

static size_t big_endian(const uint8_t *bytes, int count)
{
    size_t value = 0;
    while (count--)
        value = value << 8 | *bytes++;
    return value;
}

/* Strict, because Pillow's decoder overruns an image that is smaller than libjpeg finds it. */
static struct header read_jpeg(const uint8_t *bytes, size_t size)
{
    struct header header = {0};
    for (size_t at = 2, length; at + 10 <= size && bytes[at] == 0xff; at += 2 + length) {
        int marker = bytes[at + 1];
        length = big_endian(bytes + at + 2, 2);
        if (length < 2)
            break;
        if (marker == START_OF_SCAN) {
            if (header.channels == 1 || header.channels == 3)
                header.format = FORMAT_JPEG;
            break;
        }
        if (marker >= BASELINE_FRAME && marker <= PROGRESSIVE_FRAME) {
            if (header.width || bytes[at + 4] != 8)
                break;
            header.height = (int32_t)big_endian(bytes + at + 5, 2);
            header.width = (int32_t)big_endian(bytes + at + 7, 2);
            header.channels = bytes[at + 9];
            header.is_progressive = marker == PROGRESSIVE_FRAME;
        } else if (marker != HUFFMAN_TABLES && marker != QUANTIZATION_TABLES &&
                   marker != RESTART_INTERVAL && marker != COMMENT &&
                   (marker < FIRST_APPLICATION || marker > LAST_APPLICATION)) {
            break;
        }
    }
    return header;
}

static struct header read_png(const uint8_t *bytes)
{
    static const int32_t channels[] = {1, 0, 3, 1, 2, 0, 4}; /* by colour type */
    int depth = bytes[24], type = bytes[25], is_interlaced = bytes[28];
    if (depth != 8 || type > 6 || !channels[type] || is_interlaced)
        return (struct header){0};
    return (struct header){
        .format = FORMAT_PNG,
        .width = (int32_t)min_u64(big_endian(bytes + 16, 4), INT32_MAX),
        .height = (int32_t)min_u64(big_endian(bytes + 20, 4), INT32_MAX),
        .channels = channels[type],
        .has_palette = type == 3,
    };
}

struct header formats_read_header(const uint8_t *bytes, size_t size)
{
    struct header header = {0};
    if (size > PNG_HEADER_END && memcmp(bytes, "\xff\xd8", 2) == 0)
        header = read_jpeg(bytes, size);
    else if (size > PNG_HEADER_END && memcmp(bytes, PNG_START, sizeof PNG_START - 1) == 0)
        header = read_png(bytes);
    if (header.width < 1 || header.width > MAX_SIDE || header.height < 1 ||
        header.height > MAX_SIDE)
        header.format = FORMAT_OTHER;
    return header;
}

/* A chunk is its length, its name, its data and four bytes of checksum. */
static bool find_next_data(const uint8_t *bytes, size_t size, struct piece *piece)
{
    bool is_first = piece->end == 0;
    for (size_t at = (is_first ? PNG_HEADER_END : piece->end) + 4; at + 8 <= size;) {
        size_t length = big_endian(bytes + at, 4);
        bool is_data = memcmp(bytes + at + 4, "IDAT", 4) == 0;
        if (length > size - at - 8 || (!is_data && !is_first))
            break;
        if (is_data && length) {
            *piece = (struct piece){.end = at + 8, .chunk_end = at + 8 + length};
            return true;
        }
        at += length + 12;
    }
    return false;
}

bool formats_next_piece(const uint8_t *bytes, size_t size, enum format format, size_t block,
                        struct piece *piece)
{
    if (format == FORMAT_JPEG)
        piece->chunk_end = size;
    if (piece->end == piece->chunk_end &&
        (format != FORMAT_PNG || !find_next_data(bytes, size, piece)))
        return false;
    piece->start = piece->end;
    piece->end = min_u64(piece->start + block, piece->chunk_end);
    return true;
}
