/* The arguments and results of the functions in output.h. */
#pragma once

#include "geometry/recon_params.h"

struct output_request {
    const char *path;
    const struct job *job;
    const char *input_identity;
    /* Empty for a reconstruction. Otherwise describes what else the slices depend on, such as a
     * sweep's values; such an output is never resumed. */
    const char *variant;
    /* Those found from the data, final before the first slice is written; or nullptr. */
    const struct shifts *shifts;
};

struct output_state {
    bool is_complete;              /* the output already matches the request */
    size_t resumed_slice_count;    /* finished slices at the start of a matching partial output */
    struct resolved_params stored; /* valid in either case */
    bool has_legacy_defaults;      /* the resumed slices predate preprocess.normalize */
};

/* One value for each slice of a sweep, stored under /entry/data. */
struct slice_labels {
    const char *name;
    const double *values;     /* not read before output_finish */
    const char *const *texts; /* if not nullptr, stored instead of `values` */
};

struct output_plan {
    const struct recon_params *params;
    size_t slice_count;
    /* None for a reconstruction. Otherwise labels[0] is the first axis, and every output slice is
     * the first slice of grid.z. */
    const struct slice_labels *labels;
    size_t label_count;
};

struct named_number {
    const char *name;
    double value;
};

/* The same on every rank. */
struct output_report {
    const char *const *hosts, *const *devices; /* by rank */
    const char *kernel, *fft_library;
    const struct named_number *timings; /* seconds */
    size_t timing_count;
    const struct named_number *counts; /* of repaired pixels, clipped voxels and so on */
    size_t count_count;
};
