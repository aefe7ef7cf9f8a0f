/* The last step of `stripes: all`: see kernels/stripes/stripes_dense.cl. */
#pragma once

#include "preprocess/stripe_remover.h"

/* The results of stripe detection that decide whether a row has dense stripes. */
struct stripe_evidence {
    size_t segment_count;
    const struct buffer *deviations;                  /* [row][segment][column] */
    const struct buffer *median_deviations, *jitters; /* [row][column] */
    double flat_noise_ratio, center;
};

struct dense_filter;

/* The workspace owns the filter; nullptr on failure. `scratch` holds a float for each pixel of a
 * pass, and is overwritten. */
struct dense_filter *dense_filter_create(struct workspace *workspace, const struct stripes *stripes,
                                         const struct stripe_evidence *evidence,
                                         struct buffer *scratch);

void dense_filter_enqueue(const struct dense_filter *filter, const struct stripes *stripes,
                          const struct sinograms *sinograms);
