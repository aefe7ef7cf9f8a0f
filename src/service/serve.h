/* The resident service: runs the jobs that appear in a spool directory, on one driver. */
#pragma once

#include "base/context.h"
#include "job/job.h"

/* Collective. Returns only on a signal (STATUS_STOPPED) or when the spool fails, so always false.
 * The device keys of `defaults` replace those that a job leaves automatic. */
bool service_run(const struct context *context, const char *spool_path, const struct job *defaults,
                 struct error *error);
