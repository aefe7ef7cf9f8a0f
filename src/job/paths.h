/* File names in a job are made absolute as they are read, so that the job is valid in any working
 * directory. */
#pragma once

#include "base/error.h"

#include <limits.h>

/* Expands a leading ~ or ~user. A relative name resolves against `directory`, which is absolute and
 * free of symbolic links, or against the working directory if that is nullptr. */
bool path_make_absolute(const char *name, const char *directory, char path[PATH_MAX],
                        struct error *error);
