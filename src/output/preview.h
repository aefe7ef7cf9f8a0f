/* Three orthogonal sections through the middle of the volume, sampled as the slices are written. */
#pragma once

#include "image/canvas.h"
#include "output/output_shape.h"

struct preview;

struct preview *preview_create(const struct output_shape *shape, struct error *error);
void preview_destroy(struct preview *preview);

/* Any thread. */
void preview_sample_slice(struct preview *preview, size_t slice, const void *voxels);

/* Samples are ordered by slice, and are zero until their slice has been sampled. */
float *preview_get_samples(struct preview *preview, struct range slices, size_t *sample_count);

/* These need the samples of all slices. */
struct grey_range preview_get_display_range(const struct preview *preview);
bool preview_save(const struct preview *preview, const struct recon_params *params,
                  struct grey_range display_range, const char *path, struct error *error);
