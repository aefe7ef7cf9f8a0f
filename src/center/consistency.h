/* Checks a scan against what the projections of one rigid sample must obey. Local. */
#pragma once

#include "base/context.h"
#include "job/job.h"
#include "scan/frame_source.h"

enum consistency_check {
    CONSISTENCY_SIGNAL,
    CONSISTENCY_TURNS,
    CONSISTENCY_ANGLE_RANGE,
    CONSISTENCY_CHECKS
};

/* Reads only probe rows. Fails with STATUS_INVALID on evidence of a fault that `input` does not
 * tolerate. */
bool consistency_check_run(enum consistency_check check, const struct context *context,
                           const struct frame_source *source, const struct job_input *input,
                           struct error *error);
