/* Writes one uncompressed grey image, with its scale in the forms that ImageJ and others read. */
#pragma once

#include "base/sizes.h"

struct tiff_image_format {
    size_t row_count, column_count;
    size_t sample_bytes;    /* 4 for floats; 1 or 2 for unsigned integers */
    double pixel_size;      /* micrometres; 0 when unknown */
    double scaling, offset; /* a value is sample * scaling + offset */
    const char *value_unit;
};

/* Any thread. Fills an empty file, and leaves it open. `path` is for messages. */
bool tiff_write(int descriptor, const char *path, const struct tiff_image_format *format,
                const void *samples, struct error *error);

/* The offset of the samples in a file from tiff_write. */
size_t tiff_get_data_offset(const struct tiff_image_format *format);
