/* The images in a frame file, as the formats' readers describe them. */
#pragma once

#include "base/dtype.h"
#include "base/error.h"

constexpr bool HOST_IS_BIG_ENDIAN = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__;

struct frame_format;

/* One image of a file. */
struct frame_page {
    const struct frame_format *format;
    size_t row_count, column_count; /* as stored */
    struct dtype dtype;             /* of the stored pixels, after decompression */
    size_t pixel_offset;            /* of contiguous pixels; 0 if format->read must decode them */
    size_t locator;                 /* identifies the page to format->read */
    const char *compression;

    /* Conversions that frame_file_read applies, in this order. */
    bool is_inverted; /* unsigned pixels are subtracted from their type's maximum */
    bool has_reversed_rows, has_reversed_columns, is_transposed;
    double slope, intercept; /* a nonzero slope maps uint16 pixels to float32 */
};

struct frame_pages {
    struct frame_page *pages; /* for free(), also after a failure */
    size_t count, max_count;
};

struct frame_file {
    const char *path;
    int descriptor;
    size_t byte_count;
};

/* The byte count is that of the stored pixels, and saturates. */
size_t frame_page_count_bytes(const struct frame_page *page);
bool frame_pages_append(struct frame_pages *list, const struct frame_file *file,
                        struct frame_page page, struct error *error);
bool frame_file_check_extent(const struct frame_file *file, size_t offset, size_t byte_count,
                             struct error *error);
