/* A frame source with a range of another source's columns. */
#pragma once

#include "scan/frame_source.h"

/* Must not be copied: `source` points to it. */
struct column_crop {
    struct frame_source source;
    struct scan scan; /* shares the inner scan's arrays */
    struct frame_source inner;
};

/* `columns` lies within the inner scan's, and counts from the left after any mirroring is undone.
 * The inner source must not need prefetching. */
void column_crop_init(struct column_crop *crop, const struct frame_source *inner,
                      struct range columns);
