/* Turns raw frames into sinograms on the device: flat and dark correction, the enabled stages, -log
 * and stripe removal. A sinogram's bits depend on neither the slab size nor the block size. */
#pragma once

#include "preprocess/stage_list.h"

struct preprocess;

/* Fails if an enabled stage needs transmission where the data is already attenuation. */
bool preprocess_check_domains(const struct stage_list *stages, const struct recon_params *params,
                              struct error *error);

/* The projections and detector rows that these slices of the grid are computed from, including the
 * stages' margins. */
struct footprint preprocess_get_footprint(const struct stage_list *stages,
                                          const struct recon_params *params, struct range slices);

/* Whether a row's sinogram depends on the centre, so that each centre needs its own. */
static inline bool preprocess_uses_center(const struct recon_params *params)
{
    return params->geometry.tilt != 0 || params->job->preprocess.stripes == STRIPES_ALL;
}

/* The workspace owns the result and reports failure. `stages` and `params` must outlive it. */
struct preprocess *preprocess_create(struct workspace *workspace, const struct stage_list *stages,
                                     const struct recon_params *params,
                                     const struct preprocess_limits *limits);

/* For each slab: begin; add all darks, all flats and the projections of preprocess_get_footprint,
 * in this order, in blocks of consecutive frames; finish. None of these waits for the device.
 * `sinograms` covers geometry_get_footprint of `slices` and receives attenuation, always finite.
 * Stripe removal needs it to be [row][projection][column] from origin 0, with all projections. */
void preprocess_begin_slab(struct preprocess *preprocess, struct range slices,
                           const struct image_view *sinograms);
void preprocess_add_block(struct preprocess *preprocess, const struct frame_region *block,
                          const struct buffer *samples);
void preprocess_finish_slab(struct preprocess *preprocess);

/* Over the projections' pixels in geometry_get_detector_rows of the finished slabs. */
struct pixel_counts {
    size_t repaired, clamped, outliers;
};

/* Waits for the device. */
struct pixel_counts preprocess_read_pixel_counts(struct preprocess *preprocess);
