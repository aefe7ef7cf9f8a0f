/* The interface through which the pipeline hands over finished slices. */
#pragma once

#include "base/sizes.h"

/* Consecutive finished slices, in a buffer that the pipeline owns. */
struct slab {
    struct range range; /* of output slices; empty on an idle rank */
    const void *voxels; /* [slice][y][x] */
    void (*release)(void *owner);
    void *owner;
};

/* Call it once, from any thread, when the voxels are no longer needed. */
static inline void slab_release(const struct slab *slab)
{
    if (slab->release)
        slab->release(slab->owner);
}

/* A job's progress, summed over all its runs. */
struct progress_counts {
    size_t slices, repaired_pixels;
};

/* How output slices are assigned to ranks: in slabs, round-robin. */
struct partition {
    struct range slices;
    size_t rank_count, slab_size;
    size_t chunk_size; /* the most slices in one call of `write` */
};

static inline size_t partition_get_round_count(const struct partition *partition)
{
    return divide_up(range_get_length(partition->slices),
                     partition->slab_size * partition->rank_count);
}

/* The slices of all ranks in one round. */
static inline struct range partition_get_round(const struct partition *partition, size_t round)
{
    return range_get_part(partition->slices, partition->slab_size * partition->rank_count, round);
}

/* Empty if the rank is idle in that round. */
static inline struct range partition_get_slab(const struct partition *partition, size_t round,
                                              size_t rank)
{
    return range_get_part(partition_get_round(partition, round), partition->slab_size, rank);
}

static inline size_t partition_get_rank(const struct partition *partition, size_t slice)
{
    return (slice - partition->slices.first) / partition->slab_size % partition->rank_count;
}

/* Its functions are collective, are called from the main thread and agree on their result. */
struct slab_sink {
    void *state;
    size_t max_in_flight;   /* the number of slabs that it can write concurrently */
    size_t repaired_pixels; /* in the slices that it holds from earlier runs */

    /* Optional. Called while the first slab is computed. */
    bool (*begin)(void *state, const struct partition *partition, struct error *error);

    /* Must release the slab, also on failure. */
    bool (*write)(void *state, const struct slab *slab, struct error *error);

    /* Optional. Called after each round; all slices before progress.slices have been written. */
    bool (*checkpoint)(void *state, struct progress_counts progress, bool stopping,
                       struct error *error);
};
