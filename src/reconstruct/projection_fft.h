/* The first step of both methods: weights projections for overlap, pads and transforms them. */
#pragma once

#include "reconstruct/paired_rows.h"
#include "reconstruct/sinogram_slab.h"

struct projection_fft {
    const struct geometry *geometry;
    size_t length, max_row_count;
    struct fft *fft;
    struct kernel *pad_rows;
    struct buffer *shifts;
};

/* `files` and `options` are the method's program, which includes projection_fft.cl. */
void projection_fft_create(struct projection_fft *transform, struct workspace *workspace,
                           const struct geometry *geometry, size_t max_slice_count,
                           const char *files, const char *options);

/* Returns the spectra of as many pairs of projections from `first_pair` on as fit in the FFT's
 * buffer. The next call overwrites them. */
struct paired_rows projection_fft_enqueue(const struct projection_fft *transform,
                                          const struct slice_group *group, size_t first_pair);

static inline size_t count_projection_pairs(const struct geometry *geometry)
{
    return divide_up(geometry->projection_count, 2);
}
