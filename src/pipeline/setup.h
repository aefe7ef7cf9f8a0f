/* What the pipeline runs: a frame source, stages and a method, for a selection of slices. */
#pragma once

#include "preprocess/preprocess.h"
#include "reconstruct/method.h"

/* Everything that it points to must outlive the pipeline. */
struct pipeline_setup {
    const struct context *context;
    struct device *device;
    const struct frame_source *source;
    struct stage_list *stages; /* one for each job, since it keeps the pre-pass results */
    const struct method *method;
    const struct recon_params *params;
    struct slice_selection selection;
    size_t device_bytes, host_bytes; /* this rank's budgets; a CPU's buffers count against both */
    size_t max_slab_size, max_block_frame_count; /* 0 for no limit */
};

/* The projections and binned rows of the sinograms of these outputs. */
static inline struct footprint
pipeline_setup_get_sinogram_footprint(const struct pipeline_setup *setup, struct range outputs)
{
    return geometry_get_footprint(&setup->params->geometry,
                                  slice_selection_get_bounds(&setup->selection, outputs));
}

/* The projections and detector rows that are read for these outputs. */
static inline struct footprint
pipeline_setup_get_input_footprint(const struct pipeline_setup *setup, struct range outputs)
{
    return preprocess_get_footprint(setup->stages, setup->params,
                                    slice_selection_get_bounds(&setup->selection, outputs));
}
