/* A slab's averaged dark, and each pixel's response to the beam in each group of flats. */
#pragma once

#include "preprocess/stage.h"

/* One program serves every job, since each additional program costs start-up time. */
#define CORRECTION_FILES "image_view.cl samples.cl flat_field.cl correct.cl"

struct flat_field {
    const struct recon_params *params;
    size_t group_count;       /* at least one */
    struct buffer *darks;     /* float [row][column], unmirrored */
    struct buffer *responses; /* float [group][row][column]: flat - dark, or NAN where dead */

    struct buffer *accumulators, *flats, *single_frame;
    struct kernel *accumulate_kernel, *average_kernel, *fill_kernel, *response_kernel;
    struct kernel
        *zinger_kernel; /* of outlier_stage, if the darks or a group of flats are one frame */
};

/* The rows of darks and flats that these rows of the flat field are computed from. */
struct range flat_field_get_input_rows(const struct recon_params *params, struct range rows);

void flat_field_create(struct flat_field *flat_field, struct workspace *workspace,
                       const struct recon_params *params, const struct preprocess_limits *limits);
void flat_field_begin_slab(struct flat_field *flat_field, struct range detector_rows);

/* Takes all darks and then all flats, in order. */
void flat_field_add_block(struct flat_field *flat_field, const struct frame_region *block,
                          const struct buffer *samples);
