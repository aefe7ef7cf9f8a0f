#pragma once

#include "job/job.h"

/* Rejects a job with a key that names a pipe, socket or device. Text inputs are read from pipes
 * elsewhere, but here one without a writer would block the whole queue. */
bool check_job_paths(const struct job *job, struct error *error);
