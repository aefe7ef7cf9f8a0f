/* Statistics of a sample of a frame's pixels. */
#pragma once

#include "input/scan_reader.h"

/* Zero-initialise it. */
struct frame_stats {
    double sum, count; /* of the finite pixels */
    bool has_data;     /* a pixel is finite, and neither zero nor the dataset's fill value */
};

static inline double frame_stats_get_mean(const struct frame_stats *stats)
{
    return stats->count > 0 ? stats->sum / stats->count : 0;
}

void frame_stats_merge(struct frame_stats *stats, struct frame_stats part);

/* Adds every `stride`-th of `pixel_count` pixels of `frame`, weighted to stand for all. */
void frame_stats_add_pixels(struct frame_stats *stats, const struct frame *frame,
                            const char *pixels, size_t pixel_count, size_t stride);

/* Adds all rows of these frames of reader->lists[stack] to `stats`, which has an entry for each. */
bool frame_stats_add_frames(struct frame_stats *stats, const struct scan_reader *reader,
                            enum stack_kind stack, struct index_list frames, struct error *error);
