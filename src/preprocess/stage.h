/* An optional step between the corrected frames and the sinograms. */
#pragma once

#include "base/context.h"
#include "preprocess/image_view.h"

/* The maxima over all slabs and blocks. */
struct preprocess_limits {
    size_t row_count; /* of the output: the sinograms' or one stage's */
    size_t detector_row_count, block_frame_count;
};

struct stage {
    const char *label;

    /* With DOMAIN_ANY, the input is as the previous step leaves it, and the output is as the input.
     * Transmission becomes attenuation in the last store before a stage or the sinograms need it;
     * nothing converts it back. */
    enum signal_domain input_domain, output_domain;
    bool has_unbinned_output;

    bool (*is_enabled)(const struct recon_params *params);

    /* The rows of its input that these rows of its output are computed from. */
    struct range (*get_input_rows)(const struct recon_params *params, struct range rows);

    /* Optional. Runs once for a job, before any slab, on rank 0 only, and may read any region.
     * Returns `*result_bytes` for free(), without pointers, or nullptr on failure. */
    void *(*run_prepass)(const struct context *context, const struct frame_source *source,
                         const struct recon_params *params, size_t *result_bytes,
                         struct error *error);

    /* The workspace owns the state; nullptr on failure. `prepass_result` is this rank's copy, and
     * may be nullptr in a sizing workspace. */
    void *(*create)(struct workspace *workspace, const struct recon_params *params,
                    const struct preprocess_limits *limits, const void *prepass_result);

    /* Its kernels must write `destination` through image_view_store. */
    void (*enqueue)(void *state, const struct recon_params *params,
                    const struct pixel_counters *counters, const struct image_view *source,
                    const struct image_view *destination);
};

extern const struct stage outlier_stage, binning_stage, vertical_shift_stage, tilt_stage,
    phase_stage;
