/* The mappings of a virtual dataset. */
#pragma once

#include "base/sizes.h"
#include "h5/read_array.h"

/* `count` blocks of indices along an axis. Count or block is SIZE_MAX if it is unlimited. */
struct h5_blocks {
    size_t start, stride, count, block;
};

/* The number of selected indices below `length`. */
static inline size_t h5_blocks_count_below(struct h5_blocks blocks, size_t length)
{
    if (blocks.start >= length || blocks.count == 0)
        return 0;
    const size_t extent = length - blocks.start, stride = size_max(blocks.stride, 1);
    const size_t before_last = size_min(blocks.count - 1, (extent - 1) / stride);
    return before_last * blocks.block + size_min(blocks.block, extent - before_last * stride);
}

/* The selected index at `position`, which counts selected indices from 0. */
static inline size_t h5_blocks_get_index(struct h5_blocks blocks, size_t position)
{
    return blocks.start + position / blocks.block * blocks.stride + position % blocks.block;
}

struct h5_selection {
    struct h5_blocks axes[3];     /* as in h5_array.shape; the bounds if it is irregular */
    size_t irregular_point_count; /* 0 if the axes describe it exactly */
};

struct h5_mapping {
    char file[PATH_MAX], dataset[PATH_MAX]; /* as stored: "." is this file, and %b a block number */
    struct h5_selection virtual_selection, source_selection;
};

bool h5_array_for_each_mapping(const struct h5_array *array,
                               bool (*visit)(void *user_data, const struct h5_mapping *mapping,
                                             struct error *error),
                               void *user_data, struct error *error);
