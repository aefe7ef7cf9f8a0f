/* Sampled checksums of slices. They detect a slice that is missing, truncated, unwritten or from
 * another job at the cost of a few small reads; they do not detect single corrupted voxels. */
#pragma once

#include "output/format/output_format.h"

uint64_t checksum_hash_slice(const struct output_shape *shape, const void *voxels);

/* Verifies the first `slice_count` slices of the partial output at `path`. On failure,
 * `*valid_count` is the index of the first invalid slice. */
bool checksum_verify_slices(struct thread_pool *pool, const char *path,
                            const struct output_shape *shape,
                            const struct slice_checksum *checksums, size_t slice_count,
                            size_t *valid_count, struct error *error);
