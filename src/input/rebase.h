/* Applies a job that was written for one scan to another scan. */
#pragma once

#include "job/job.h"
#include "job/keys.h"

/* Call it after input.file has changed from `previous_scan_path`, which may be empty. A key that
 * names that scan, or a file inside it, is pointed at the new scan. A key that names any other
 * input file is rejected. The keys in `explicit_keys` were given for the new scan, and are left
 * unchanged. */
bool job_rebase_inputs(struct job *job, const char *previous_scan_path,
                       const struct key_set *explicit_keys, struct error *error);

/* For one scan of a list: rejects input.data outside input.file, as every scan would read it. */
bool job_check_data_within_scan(const struct job *job, struct error *error);
