/* The interface through which everything reads frames, wherever they are stored. */
#pragma once

#include "base/thread_pool.h"
#include "scan/scan.h"

/* The same detector rows of some frames, which are listed in ascending order. */
struct frame_region {
    enum stack_kind stack;
    struct index_list frames;
    struct range rows;
};

/* What some slices are computed from: these rows of these projections, and of all flats and
 * darks. */
struct footprint {
    struct range projections, rows;
};

/* The number of prefetched footprints that stay readable: each prefetch evicts the oldest. */
constexpr int FRAME_SOURCE_PREFETCH_DEPTH = 3;

struct frame_source {
    const struct scan *scan;
    void *state;

    /* Local; any thread. Fills [frame][row][column] in the stack's dtype. Rank 0 can read any
     * region; with `prefetch`, the other ranks can read only within their prefetched footprints. */
    bool (*read)(void *state, const struct frame_region *region, void *destination,
                 struct error *error);

    /* Optional, collective. Makes by_rank[r], in detector rows, readable on rank r; it may be
     * empty. */
    bool (*prefetch)(void *state, const struct footprint *by_rank, struct error *error);

    /* Optional. The host memory that prefetching footprints of `row_count` rows takes on this
     * rank. */
    size_t (*get_prefetch_bytes)(const void *state, size_t row_count);
};

static inline bool frame_source_read(const struct frame_source *source,
                                     const struct frame_region *region, void *destination,
                                     struct error *error)
{
    return source->read(source->state, region, destination, error);
}

static inline size_t frame_region_get_bytes(const struct frame_region *region,
                                            const struct scan *scan)
{
    return region->frames.count * range_get_length(region->rows) *
           scan_get_row_bytes(scan, region->stack);
}

typedef bool region_reader(void *state, const struct frame_region *region, void *destination,
                           struct error *error);

/* Reads the region's frames that lie in `inner_frames` with `read_inner`, and those before and
 * after them with `read_outer`. Both receive `state`, and never an empty region. */
bool frame_region_read_split(const struct frame_region *region, const struct scan *scan,
                             struct range inner_frames, region_reader *read_inner,
                             region_reader *read_outer, void *state, void *destination,
                             struct error *error);

/* Copies the range `bytes` of one frame, counted from the region's first row. */
typedef bool frame_copier(const void *user_data, const struct frame_region *region, size_t frame,
                          struct range bytes, void *destination, struct error *error);

/* Fills `destination` with the region by calling `copy` on the pool, in tasks of equal size. */
bool frame_region_copy(const struct frame_region *region, const struct scan *scan,
                       struct thread_pool *pool, frame_copier *copy, const void *user_data,
                       void *destination, struct error *error);
