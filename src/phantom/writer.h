/* Writes a phantom as a Data Exchange file. */
#pragma once

#include "base/context.h"
#include "phantom/phantom.h"

/* The file is renamed to `path` once it is complete. `overwrite` lets it replace an earlier
 * phantom. The same settings give the same counts on any number of threads. */
bool phantom_write(const struct context *context, const struct phantom *phantom, const char *path,
                   bool overwrite, struct error *error);
