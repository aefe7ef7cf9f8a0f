/* Finds the axis of rotation from a sample of the scan, on the host. Local: rank 0 runs it. */
#pragma once

#include "base/context.h"
#include "geometry/recon_params.h"

/* Fills center, center_confidence and tilt, searching for whichever job->geometry leaves automatic.
 * `shifts` is nullptr, or has the offset in detector columns of each projection in use.
 * An inconclusive centre fails with STATUS_INVALID; an inconclusive tilt is 0. */
bool center_find(const struct context *context, const struct frame_source *source,
                 const struct job *job, const double *shifts, struct resolved_params *resolved,
                 struct error *error);
