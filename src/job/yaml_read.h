#pragma once

#include "job/settings.h"

/* Sets the keys that the YAML names. `path` is for messages, and its directory is the base of
 * relative paths. */
bool job_parse_yaml(struct job *job, const char *yaml, size_t bytes, const char *path,
                    struct error *error);
