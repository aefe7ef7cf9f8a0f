/* Reads grey frames from TIFF, FITS and EDF files. Any thread. */
#pragma once

#include "image/frame_page.h"

struct frame_format {
    const char *name;
    const char *extensions[4]; /* ends with nullptr */
    /* Appends at least one page. */
    bool (*describe)(const struct frame_file *file, struct frame_pages *list, struct error *error);
    /* Decodes a page whose pixel_offset is 0. nullptr if the format has no such pages. */
    bool (*read)(const struct frame_file *file, const struct frame_page *page, void *destination,
                 struct error *error);
};

constexpr int FRAME_FORMAT_COUNT = 3;
extern const struct frame_format FRAME_FORMATS[FRAME_FORMAT_COUNT];

/* By the extension of `name`; nullptr if it is none of the table's. */
const struct frame_format *frame_format_find(const char *name);

/* A file with an unknown extension is read as TIFF. */
bool frame_file_describe(const char *path, size_t max_page_count, struct frame_pages *list,
                         struct error *error);

/* Writes the converted pixels, whose shape and type frame_page_get_shape returns. */
bool frame_file_read(const char *path, const struct frame_page *page, void *destination,
                     struct error *error);

struct frame_shape {
    size_t row_count, column_count;
    struct dtype dtype;
};
struct frame_shape frame_page_get_shape(const struct frame_page *page);

/* Whether the bytes at pixel_offset are the frame, with no decoding or conversion. */
bool frame_page_is_plain(const struct frame_page *page);
