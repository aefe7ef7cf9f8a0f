/* How one rank divides its work so that it fits in memory. Computed before any rows are read.
 *
 * A slab is the slices that a rank is assigned in one round. Its frames are uploaded in blocks, it
 * is reconstructed in batches, and each batch is downloaded in chunks. */
#pragma once

#include "pipeline/setup.h"

constexpr int STAGING_BLOCK_COUNT = 3;

struct plan {
    size_t slab_size, batch_size, chunk_size; /* in slices */
    struct preprocess_limits limits;
    size_t block_bytes;
    size_t device_block_count, host_chunk_count; /* buffers that circulate */
    size_t device_bytes, host_bytes;
};

struct plan_target {
    const struct device_traits *traits;
    size_t rank_count;
    size_t max_in_flight; /* as in struct slab_sink */
};

/* Uses neither setup->context nor setup->device. */
bool plan_choose(struct plan *plan, const struct pipeline_setup *setup,
                 const struct plan_target *target, struct error *error);

/* A slab's blocks are all darks, all flats, and then the projections of its input footprint. */
size_t plan_count_blocks(const struct plan *plan, const struct scan *scan,
                         struct footprint footprint);
struct frame_region plan_get_block(const struct plan *plan, const struct scan *scan,
                                   struct footprint footprint, size_t index);
