/* Evaluates preprocess.normalize: the beam's intensity in each projection. Local: rank 0 runs it.
 */
#pragma once

#include "center/band_profiles.h"

/* `profiles` must have the means of all frames. `levels` is as scan.beam_levels, and is filled
 * unless `*references`, as scan.beam_references, is 0. Fails with STATUS_INVALID if the job names a
 * reference that the scan lacks, or if projections are too dim. */
bool beam_levels_estimate(struct band_profiles *profiles, const struct job *job, double *levels,
                          unsigned *references, struct error *error);
