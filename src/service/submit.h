/* The client's side of a spool. Local, and needs no MPI. */
#pragma once

#include "base/context.h"
#include "job/job.h"

/* Creates the job file in the spool atomically. `result_path` is its path there or, with
 * `should_wait`, the path of its output; a job that then fails makes this fail with its error. */
bool service_submit(const struct context *context, const char *spool_path, const struct job *job,
                    bool should_wait, char result_path[PATH_MAX], struct error *error);
