/* Flat and dark correction of raw projections. Dead and non-finite pixels are repaired, and those
 * at or below the dark level are clamped. */
#pragma once

#include "preprocess/flat_field.h"

struct correction {
    struct flat_field flat_field;
    struct buffer *flat_positions, *beam_levels;
    struct kernel *kernel;
};

/* Of the corrected frames. */
enum signal_domain correction_get_domain(const struct recon_params *params);

/* The rows of raw frames that these rows of corrected frames are computed from. */
struct range correction_get_input_rows(const struct recon_params *params, struct range rows);

void correction_create(struct correction *correction, struct workspace *workspace,
                       const struct recon_params *params, const struct preprocess_limits *limits);
void correction_enqueue(struct correction *correction, const struct frame_region *block,
                        const struct buffer *samples, const struct pixel_counters *counters,
                        const struct image_view *destination);
