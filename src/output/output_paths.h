/* The names of an output and of the files that exist beside it while it is written. */
#pragma once

#include "base/error.h"

#include <limits.h>

struct output_paths {
    char final[PATH_MAX], partial[PATH_MAX], checkpoint_log[PATH_MAX];
};

/* Removes trailing slashes and follows symbolic links, so that all aliases share one lock. */
bool output_paths_resolve(struct output_paths *paths, const char *path, struct error *error);

bool output_path_is_partial(const char *path);
