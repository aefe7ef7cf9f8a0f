/* Checks of the stored pixel values, on the probe rows of a few frames. Local. */
#pragma once

#include "job/job.h"
#include "scan/frame_source.h"

/* Fails with STATUS_INVALID if the flats are saturated behind the sample, or the projections are
 * already normalised, unless `input` tolerates that. */
bool signal_check_run(const struct frame_source *source, const struct job_input *input,
                      struct error *error);
