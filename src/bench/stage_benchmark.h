/* The device time of each stage, from the pipeline running on generated frames. */
#pragma once

#include "device/profiler.h"
#include "job/job.h"

struct benchmark_shape {
    size_t projection_count, row_count, column_count;
};

/* Local. Runs the job's stages and method on a half turn of uint16 noise, which has one slice for
 * each row. */
bool stage_benchmark_run(struct device *device, const struct job *job, struct benchmark_shape shape,
                         struct device_times *times, struct error *error);
