/* The frame files in a directory. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

struct listing {
    char **paths; /* in natural order: frame_9 before frame_10 */
    size_t count;
};

/* Appends the frame files whose names match the shell pattern `mask`, or all if it is empty, of the
 * most frequent format only. Hidden files are skipped. */
bool listing_add_directory(struct listing *listing, const char *directory, const char *mask,
                           struct error *error);
bool listing_append(struct listing *listing, const char *path, struct error *error);
/* Removes the path at `index` from `source`, and appends it to `destination`. */
bool listing_move(struct listing *source, size_t index, struct listing *destination,
                  struct error *error);
void listing_release(struct listing *listing);

/* A hash of the names that listing_add_directory finds. */
uint64_t listing_compute_hash(const char *directory, const char *mask);
