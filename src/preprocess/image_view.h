/* What the stages share, here and in kernels/common/image_view.cl: views of frames, and pixel
 * counters. */
#pragma once

#include "device/workspace.h"
#include "geometry/recon_params.h"

constexpr int FRAMES_PER_ITEM = 8;
constexpr int COLUMNS_PER_GROUP = 128;

/* Attenuation is -log(transmission). Only a stage's declaration can be DOMAIN_ANY. */
enum signal_domain { DOMAIN_ANY, DOMAIN_TRANSMISSION, DOMAIN_ATTENUATION };

/* The same rows of consecutive projections as floats, in a scratch buffer or in the sinograms. */
struct image_view {
    struct buffer *buffer;
    size_t origin, frame_stride, row_stride; /* in floats */
    size_t first_projection, frame_count;
    struct range rows;
    size_t column_count;
    enum signal_domain domain; /* of the values in the buffer */
    bool takes_log;            /* image_view_store converts transmission to attenuation */
};

#define IMAGE_VIEW(view)                                                                           \
    BUFFER((view)->buffer), LONG((view)->origin), LONG((view)->frame_stride),                      \
        LONG((view)->row_stride), INT((view)->frame_count), INT((view)->rows.first),               \
        INT((view)->rows.end), INT((view)->column_count), INT((view)->takes_log)

/* A frame_region of raw samples, for kernels/common/samples.cl. */
#define SAMPLES(scan, region, samples)                                                             \
    BUFFER(samples), INT(dtype_get_kernel_number((scan)->stacks[(region)->stack].dtype)),          \
        INT((scan)->stacks[(region)->stack].dtype.big_endian), INT((scan)->is_mirrored),           \
        INT((scan)->column_count), INT((region)->rows.first), INT((region)->rows.end)

enum counter { COUNTER_REPAIRED, COUNTER_CLAMPED, COUNTER_OUTLIERS, COUNTER_KINDS };
constexpr int COUNTER_BANK_COUNT = 64;

/* Counts the pixels that stages changed within the detector rows `rows`. */
struct pixel_counters {
    struct buffer *buffer; /* uint32_t [bank][counter][low word, high word] */
    struct range rows;
};

#define PIXEL_COUNTERS(counters)                                                                   \
    BUFFER((counters)->buffer), INT((counters)->rows.first), INT((counters)->rows.end)

/* A [frame][row][column] view without padding. */
static inline struct image_view image_view_from_buffer(struct buffer *buffer,
                                                       struct range projections, struct range rows,
                                                       size_t column_count)
{
    return (struct image_view){.buffer = buffer,
                               .frame_stride = range_get_length(rows) * column_count,
                               .row_stride = column_count,
                               .first_projection = projections.first,
                               .frame_count = range_get_length(projections),
                               .rows = rows,
                               .column_count = column_count};
}

static inline struct range image_view_get_projections(const struct image_view *view)
{
    return (struct range){view->first_projection, view->first_projection + view->frame_count};
}

/* `projections` must lie within the view's. */
static inline struct image_view image_view_get_part(const struct image_view *view,
                                                    struct range projections)
{
    struct image_view part = *view;
    part.origin += (projections.first - view->first_projection) * view->frame_stride;
    part.first_projection = projections.first;
    part.frame_count = range_get_length(projections);
    return part;
}

static inline struct grid get_column_grid(size_t column_count, size_t row_count, size_t layer_count)
{
    return (struct grid){{column_count, row_count, layer_count}, {COLUMNS_PER_GROUP, 1, 1}};
}

static inline struct grid image_view_get_grid(const struct image_view *view, size_t frames_per_item)
{
    return get_column_grid(view->column_count, range_get_length(view->rows),
                           divide_up(view->frame_count, frames_per_item));
}

static inline struct buffer *create_float_buffer(struct workspace *workspace, size_t plane_count,
                                                 size_t row_count, size_t column_count)
{
    const size_t count = size_multiply(plane_count, size_multiply(row_count, column_count));
    return buffer_create(workspace, size_multiply(count, sizeof(float)), nullptr);
}

/* Adds `margin` rows on both sides, within 0 to `row_count`. */
static inline struct range expand_rows(struct range rows, size_t margin, size_t row_count)
{
    return (struct range){rows.first - size_min(rows.first, margin),
                          size_min(rows.end + margin, row_count)};
}
