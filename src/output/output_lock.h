/* Keeps two jobs from writing one output. Each rank locks one byte of the checkpoint log, so the
 * lock is held as long as any rank could still write, and no longer: the kernel releases a dead
 * process's locks. Closing the descriptor releases that rank's byte. */
#pragma once

#include "base/context.h"
#include "base/error.h"

#include <stddef.h>

/* For rank 0. Creates `lock_path` if it is missing. Returns its descriptor, or -1. `output_path` is
 * for messages. */
int output_lock_acquire(const struct context *context, const char *lock_path,
                        const char *output_path, struct error *error);

/* For the other ranks, afterwards. */
int output_lock_join(const char *lock_path, size_t rank, struct error *error);

/* Whether `path` still names the file that `descriptor` has open. */
bool output_lock_is_current(int descriptor, const char *path);
