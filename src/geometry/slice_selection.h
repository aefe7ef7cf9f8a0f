/* The slices that one run of the pipeline computes. */
#pragma once

#include "geometry/geometry.h"

struct slice_selection {
    struct index_list slices; /* output slice i is the grid's slice at position i; not descending */
    struct range outputs;     /* the positions to compute; a resumed job skips the first ones */

    /* nullptr, or each output slice's own centre in detector columns. `slices` is then constant. */
    const double *centers;
};

/* All the slices of grid.z. */
static inline struct slice_selection slice_selection_from_grid(const struct volume_grid *grid)
{
    return (struct slice_selection){.slices = index_list_from_range(grid->z),
                                    .outputs = {0, range_get_length(grid->z)}};
}

/* The grid's slices from the first of these outputs to the last. */
static inline struct range slice_selection_get_bounds(const struct slice_selection *selection,
                                                      struct range outputs)
{
    return index_list_get_bounds(index_list_get_part(selection->slices, outputs));
}
