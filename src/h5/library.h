/* Only src/h5 calls HDF5, which is not thread-safe: each of its functions holds this
 * lock while it calls the library. Never wait for another thread with the lock held. */
#pragma once

#include "base/error.h"

/* Recursive. HDF5's own error printing is disabled while the lock is held. */
void h5_lock();
void h5_unlock();

/* For the executable, before it exits: disables HDF5's error printing in the whole process. After a
 * damaged file, HDF5 1.10 would otherwise print "infinite loop closing library" at exit. */
void h5_disable_error_printing();

/* Under the lock, directly after a failed call: appends the library's innermost reason. */
[[gnu::format(printf, 3, 4)]]
void h5_set_error(struct error *error, enum status status, const char *format, ...);
#define h5_fail(...) (h5_set_error(__VA_ARGS__), false)

/* Likewise after a call that writes, or closes a written file: whether all writes succeeded. */
bool h5_check_written(bool call_succeeded, const char *path, struct error *error);
