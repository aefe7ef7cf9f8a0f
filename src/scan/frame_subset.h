/* A frame source over a selection of another source's frames. */
#pragma once

#include "scan/frame_source.h"

/* Must not be copied: `source` points to it. */
struct frame_subset {
    struct frame_source source; /* has no prefetch, and `inner` must need none */
    struct frame_source inner;
    struct scan scan;
    size_t *inner_indices[STACK_KINDS]; /* of each frame */
};

/* `frames` is as for scan_select, and is copied. Release the subset whatever it returns. */
bool frame_subset_create(struct frame_subset *subset, const struct frame_source *inner,
                         const struct index_list frames[STACK_KINDS], struct error *error);

/* Accepts a zeroed subset, and leaves it zeroed. */
void frame_subset_release(struct frame_subset *subset);
