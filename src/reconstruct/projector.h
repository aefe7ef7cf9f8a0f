/* Parallel-beam back-projection of whatever projections it is given, each weighted by
 * geometry.weights. For a slice_group whose entries have one center_fraction, call projector_begin,
 * then projector_pack for all its projections, then projector_backproject. */
#pragma once

#include "reconstruct/paired_rows.h"
#include "reconstruct/sinogram_slab.h"

/* See kernels/reconstruct/backproject.cl. */
struct projector_kernel {
    const char *name, *options;
    size_t lane_count;                       /* slices that are stored interleaved */
    size_t min_slice_count, max_slice_count; /* that one work-group sums */
    size_t tile_width, tile_height, stage_size, window_size, group_size;
};

struct projector {
    const struct geometry *geometry;
    const struct projector_kernel *kernel;
    char options[256];      /* of its program */
    size_t max_slice_count; /* in a slice_group */
    size_t group_slice_count, padded_projection_count, axis_bin, bin_count;
    double scale;
    struct kernel *find_peaks, *pack_rows, *backproject;
    struct buffer *weights, *projections, *peaks, *packed;
};

/* nullptr if the device cannot run the job's device.kernel. */
const struct projector_kernel *projector_select_kernel(const struct job *job,
                                                       const struct device_traits *traits);

/* For at least `slice_count` slices at a time. `files` is the method's program, which includes
 * slice.cl, backproject.cl, pack.cl and the selected kernel's backproject_<name>.cl. */
void projector_create(struct projector *projector, struct workspace *workspace,
                      const struct recon_params *params, size_t slice_count, const char *files);

/* For a half-precision kernel, scales each slice by the peak magnitude of its sinogram. The packed
 * values must stay below 16 times that peak. */
void projector_begin(const struct projector *projector, const struct slice_group *group);

/* `rows` belong to `lanes`: the at most lane_count entries of the group from `first_slice` on, a
 * multiple of lane_count. Column u is read at index -u modulo rows->length. */
void projector_pack(const struct projector *projector, const struct paired_rows *rows,
                    const struct slice_group *lanes, size_t first_slice);

/* Overwrites each entry's slice of `slices`, float [output_index][y][x]. */
void projector_backproject(const struct projector *projector, const struct slice_group *group,
                           double center_fraction, struct buffer *slices);
