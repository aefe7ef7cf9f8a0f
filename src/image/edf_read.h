/* The EDF (ESRF Data Format) entry of FRAME_FORMATS. A file is a sequence of blocks, each a text
 * header of "key = value ;" statements in braces, followed by pixels. */
#pragma once

#include "image/frame_page.h"

struct edf_header {
    size_t header_bytes, data_bytes; /* data_bytes includes any padding */
    size_t frame_count;              /* 0 for a general header, which has no pixels */
    struct frame_page page;          /* without its pixel_offset */
};

/* Parses the header at the start of `bytes`, which need no terminator. */
bool edf_parse_header(const char *bytes, size_t byte_count, struct edf_header *header,
                      struct error *error);

bool edf_describe_pages(const struct frame_file *file, struct frame_pages *list,
                        struct error *error);
