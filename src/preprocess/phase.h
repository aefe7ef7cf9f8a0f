/* Paganin's filter along a row, for the stripe detection that inverts it. */
#pragma once

#include "preprocess/image_view.h"

/* In pixels. The filter is 1 / (1 + (decay * omega)^2), and falls off as exp(-distance / decay). */
double phase_get_decay_length(const struct recon_params *params);

struct row_kernel {
    struct buffer *weights; /* float [distance] */
    size_t tap_count;
};

struct row_kernel phase_create_row_kernel(struct workspace *workspace,
                                          const struct recon_params *params);
