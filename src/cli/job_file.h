#pragma once

#include "cli/arguments.h"

/* Applies the defaults, then the job file or an earlier output's stored job, then the flags, then
 * job_rebase_inputs. The caller runs job_check. */
bool job_file_read(const struct context *context, const struct arguments *arguments,
                   struct job *job, struct error *error);
