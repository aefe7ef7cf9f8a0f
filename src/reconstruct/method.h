/* The interface through which the pipeline turns preprocessed projections into float slices. A
 * slice's bits depend on neither its slab nor its batch. Ranges of `outputs` are positions in the
 * slice_selection. */
#pragma once

#include "geometry/recon_params.h"
#include "geometry/slice_selection.h"
#include "preprocess/image_view.h"

struct batch_preference {
    size_t multiple; /* batches cost least per slice in multiples of this many slices */
    size_t min_size; /* and with at least this many, itself such a multiple */
};

struct method_limits {
    size_t max_row_count; /* of a slab's footprint */
    size_t max_batch_size;
};

struct method {
    /* For the provenance. Fails if the device cannot run the job's device.kernel. */
    const char *(*get_kernel_name)(const struct job *job, const struct device_traits *traits,
                                   struct error *error);

    /* For a rank that computes `output_count` of the selection's outputs. */
    struct batch_preference (*get_batch_preference)(const struct recon_params *params,
                                                    const struct slice_selection *selection,
                                                    size_t output_count,
                                                    const struct device_traits *traits);

    /* The workspace owns the returned state and reports failure. `params` and `selection` must
     * outlive it. */
    void *(*create)(struct workspace *workspace, const struct recon_params *params,
                    const struct slice_selection *selection, const struct method_limits *limits);

    /* Returns the destination of preprocessing for the footprint of these outputs. */
    struct image_view (*begin_slab)(void *state, struct range outputs);

    /* Enqueues one batch of outputs, whose footprint lies within that of the last begin_slab.
     * `slices` receives float [output][y][x]. Waits for the device only if the selection has
     * centres. */
    void (*finish_slab)(void *state, struct range outputs, struct buffer *slices);
};
