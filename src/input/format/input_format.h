/* An input format: one entry of the table in scan_open.c. */
#pragma once

#include "input/format/scan_parser.h"

/* The functions are called in this order. A format has either matches_path or find_entries. */
struct input_format {
    const char *name;

    /* Whether input.file has this format, which is not based on HDF5. */
    bool (*matches_path)(const char *path);

    /* Appends the path of each group in parser->input that holds a scan of this format. */
    bool (*find_entries)(const struct scan_parser *parser, struct listing *entries,
                         struct error *error);

    /* Fills parser->layout, and the flips and metadata of the scan at scan_reader->entry. */
    void (*describe)(struct scan_parser *parser);

    /* Optional. Fills frame lists directly, with frames that the layout's paths cannot name. */
    bool (*list_frames)(struct scan_parser *parser, struct error *error);

    /* Optional. Completes the description once the frame lists are filled. */
    void (*refine)(struct scan_parser *parser);
};
