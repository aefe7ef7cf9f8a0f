/* Other outputs in an output's directory, whose voxels and previews it must not remove. Local. */
#pragma once

#include "base/error.h"

#include <limits.h>

/* The path of an output's preview or contact sheet; never that of another program's file. */
bool siblings_get_preview_path(const char *output_path, char preview_path[PATH_MAX],
                               struct error *error);

/* Whether another output in the directory of `path` has this data directory. */
bool siblings_use_data_directory(const char *path, const char *data_directory);
