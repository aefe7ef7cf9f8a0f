/* The last stage: the mask, and conversion to the output's type. */
#pragma once

#include "device/workspace.h"
#include "geometry/recon_params.h"

struct quantizer;

struct quantizer *quantizer_create(struct workspace *workspace, const struct recon_params *params,
                                   size_t max_slice_count);

/* The buffer into which the method writes the float slices for `voxels`. */
struct buffer *quantizer_get_input(const struct quantizer *quantizer, struct buffer *voxels);

void quantizer_enqueue(struct quantizer *quantizer, size_t slice_count, struct buffer *voxels);

/* The number of voxels so far that were outside the integer range. Waits for the device. */
size_t quantizer_count_clipped(struct quantizer *quantizer);
