/* Operations on a whole job. */
#pragma once

#include "job/settings.h"

void job_set_defaults(struct job *job);

/* Sets one key from text, as its flag would: "null" restores the default, and relative paths
 * resolve against the working directory. */
bool job_set(struct job *job, const char *key, const char *value, struct error *error);

/* Restores the defaults of the keys that a rerun does not inherit: output.file, .overwrite and
 * device.*. */
void job_prepare_rerun(struct job *job);

/* Checks the constraints between keys that need no scan. */
bool job_check(const struct job *job, struct error *error);

/* Rejects an output `path` whose extension names another format than `format`. */
bool job_check_extension(const char *path, enum file_format format, struct error *error);

/* Whether any key that changes the voxels or their storage differs; if so, describes the first,
 * as in "geometry.center was 296, now 297". */
bool job_results_differ(const struct job *previous, const struct job *current, char *difference,
                        size_t size);

/* Whether a key that identifies the input differs, so that an open scan cannot be reused. */
bool job_inputs_differ(const struct job *previous, const struct job *current);

/* output.file with {scan} and {entry} substituted. */
bool job_get_output_path(const struct job *job, const char *entry, char path[PATH_MAX],
                         struct error *error);
