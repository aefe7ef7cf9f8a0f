/* The JSON result file of a finished job. */
#pragma once

#include "driver/reconstruct.h"

/* For free(). Pass `result` if the job succeeded, or else `failure`, and nullptr for the other. */
char *result_to_json(const char *job_name, size_t rank_count, const struct job_result *result,
                     const struct error *failure, struct error *error);

/* Returns the job's output path, or fails with the job's error. `path` is for messages. */
bool result_from_json(const char *json, const char *path, char output[PATH_MAX],
                      struct error *error);
