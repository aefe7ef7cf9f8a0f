/* Estimates from a few projections how dense each slice's densest feature is, so that
 * output.range: auto can sample the slices with extreme values. Local: rank 0 runs it. */
#pragma once

#include "base/context.h"
#include "geometry/recon_params.h"

/* Fills `densities` for all grid.slice_count slices, with values that are
 * proportional to the feature's attenuation coefficient above its surroundings. */
bool peak_density_estimate(const struct context *context, const struct frame_source *source,
                           const struct recon_params *params, float *densities,
                           struct error *error);
