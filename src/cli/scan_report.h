#pragma once

#include "base/context.h"
#include "job/job.h"

/* Prints what the job's input holds, and its problems, on standard output. Local. Fails only if
 * there is nothing to describe. */
bool scan_report(const struct context *context, const struct job *job, bool as_json,
                 struct error *error);
