#pragma once

#include "job/settings.h"

/* YAML that parses back to the same job, for free(). */
char *job_to_yaml(const struct job *job, struct error *error);
