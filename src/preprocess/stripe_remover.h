/* The interface of a value of preprocess.stripes. */
#pragma once

#include "preprocess/image_view.h"

struct stripes {
    const struct recon_params *params;
    size_t rows_per_pass;       /* sizes a method's scratch buffers */
    struct buffer *angle_order; /* int32_t: the projections, in the order of their angles */
    double angular_range;       /* radians from the first of them to the last */

    const struct stripe_remover *remover; /* nullptr if there is nothing to do */
    void *state;
};

/* A row range of the slab. */
struct sinograms {
    struct buffer *buffer;
    size_t origin; /* in floats */
    size_t row_count;
};

#define SINOGRAMS(sinograms, params)                                                               \
    BUFFER((sinograms)->buffer), LONG((sinograms)->origin),                                        \
        INT((params)->geometry.projection_count), INT((params)->geometry.column_count)

struct stripe_remover {
    size_t min_projection_count;

    /* The workspace owns the state; nullptr on failure. */
    void *(*create)(struct workspace *workspace, const struct stripes *stripes);
    void (*enqueue)(const struct stripes *stripes, const struct sinograms *sinograms);
};

extern const struct stripe_remover sorting_remover, detecting_remover;
