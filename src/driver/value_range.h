/* Resolves output.range. The sampled slices span all that the scan covers, so that the range does
 * not depend on input.rows. */
#pragma once

#include "driver/run.h"

constexpr int VALUE_RANGE_MAX_SAMPLES = 16;

/* Local. The evenly spaced slices that value_range_find will compute, as ranges of one slice.
 * Returns their number, which is 0 unless the job needs an automatic range. */
size_t value_range_list_samples(const struct run *run,
                                struct range slices[VALUE_RANGE_MAX_SAMPLES]);

/* Collective, for an integer voxel type, after run_bind_device. The job's range, or else one that
 * holds the values of the sampled slices. */
bool value_range_find(struct run *run, double range[2], struct error *error);
