/* The other files that an HDF5 file refers to: external links, virtual sources and external
 * storage. None is resolved in the working directory, unless an HDF5_*_PREFIX variable names it.
 * For external storage, this requires that the process has set HDF5_EXTFILE_PREFIX. */
#pragma once

#include "base/error.h"

#include <limits.h>
#include <stdint.h>

/* Calls `on_open` with each file that the calling thread opens for reading, directly or through a
 * reference, possibly more than once. nullptr removes the observer. */
void h5_set_file_observer(void (*on_open)(void *user_data, const char *path), void *user_data);

/* Finds the source file `name` of a virtual dataset in the file `parent_path`, in the library's
 * search order. If there is none, returns false with the default location in `path`. */
bool h5_find_virtual_source(const char *parent_path, const char *name, char path[PATH_MAX]);

/* The remaining functions are for src/h5, under the lock. */

void h5_notify_file_observer(const char *path);

/* Whether `path` is absolute, or starts with an entry of HDF5_EXT_PREFIX or HDF5_VDS_PREFIX. */
bool h5_is_permitted_path(const char *path);

/* The library reads truncated external storage as zeros, and a missing virtual source as the fill
 * value. These refuse both. `parent_path` is the file that contains `dataset`. */
bool h5_check_external_storage(int64_t dataset, const char *parent_path, struct error *error);
bool h5_check_virtual_sources(int64_t dataset, const char *parent_path, struct error *error);
