/* The input of the parallel-beam methods: a slab's sinograms, and a table that gives each slice of
 * a batch its sinogram and centre. The slices of a centre sweep share one sinogram. */
#pragma once

#include "reconstruct/method.h"

/* Mirrors kernels/reconstruct/slice.cl. */
struct slice_entry {
    int32_t sinogram_index, output_index, center_integer;
    float center_fraction;
};

/* Consecutive entries of the slice table. */
struct slice_group {
    const struct buffer *sinograms, *entries;
    const struct buffer *overlaps; /* nullptr for a normal field of view */
    size_t first_sinogram, first_entry, count;
};

struct sinogram_slab {
    const struct geometry *geometry;
    const struct slice_selection *selection;
    struct range rows;
    struct slice_entry *entries; /* of the current batch, sorted by center_fraction */
    float *overlaps;             /* for each entry, 1 / the signed half-width of the overlap */
    struct buffer *sinograms, *entry_table, *overlap_table;
};

/* The number of distinct values of center_fraction in the selection; at least 1. */
size_t count_center_fractions(const struct geometry *geometry,
                              const struct slice_selection *selection);

void sinogram_slab_create(struct sinogram_slab *slab, struct workspace *workspace,
                          const struct geometry *geometry, const struct slice_selection *selection,
                          const struct method_limits *limits);

/* As begin_slab in struct method. The layout is [row][projection][column]. */
struct image_view sinogram_slab_begin(struct sinogram_slab *slab, struct range outputs);

/* Returns the entries of a batch. Waits for the device if the selection has centres. */
struct slice_group sinogram_slab_select_batch(struct sinogram_slab *slab, struct range outputs);

/* At most `max_count` entries of a group, from `first` on. */
static inline struct slice_group slice_group_get_part(struct slice_group group, size_t first,
                                                      size_t max_count)
{
    group.first_entry += first;
    group.count = size_min(group.count - first, max_count);
    return group;
}
