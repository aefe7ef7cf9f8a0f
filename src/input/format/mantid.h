/* The JSON file that Mantid Imaging writes beside a stack: NAME.json for NAME_000000.tif. */
#pragma once

#include "image/frame_file.h"
#include "input/dataset_index.h"

struct mantid_metadata {
    char path[PATH_MAX];
    double slope, intercept; /* of a 16-bit export; the slope is 0 for any other stack */
    bool has_sinograms;
};

/* Updates `metadata`, which starts zeroed, for the stack that `frame_path` belongs to. A JSON file
 * that affects the frames becomes part of the scan's identity. */
bool mantid_load_metadata(struct mantid_metadata *metadata, const char *frame_path,
                          struct dataset_index *dataset_index, struct error *error);

/* Makes the page yield the values that the stack had before its 16-bit export. */
bool mantid_apply_slope(const struct mantid_metadata *metadata, struct frame_page *page,
                        struct error *error);
