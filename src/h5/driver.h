/* A file driver without locks, which locates chunks and hides write errors from HDF5.
 * For src/h5 only, under the lock. */
#pragma once

#include "h5/read_chunk.h"

#include <hdf5.h>

/* File access properties that select the driver; not to be closed. */
hid_t h5_driver_access();

/* False for a chunk that was never written. */
bool h5_driver_locate_chunk(hid_t dataset, const hsize_t *corner, struct h5_chunk *chunk);

/* HDF5 1.10 cannot close a file after a failed write, and then crashes at exit. So the driver
 * always reports success. This returns the errno of the first failure since the last call, or 0;
 * call it after writing, before releasing the lock. */
int h5_driver_take_failure();
