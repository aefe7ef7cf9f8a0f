/* A frame source over arrays in host memory. */
#pragma once

#include "scan/frame_source.h"

/* [frame][row][column] in the stack's dtype. */
struct frame_array {
    const void *data;
    size_t frame_stride; /* in bytes; frames may overlap */
};

/* Owns nothing. */
struct memory_source {
    const struct scan *scan;
    struct frame_array stacks[STACK_KINDS];
    struct thread_pool *pool; /* copies the rows; may be nullptr */
};

/* The result points to `memory`. Every rank can read any region, so it has no prefetch. */
struct frame_source memory_source_get_frame_source(struct memory_source *memory);
