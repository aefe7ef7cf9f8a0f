/* The types and preprocessing steps that the parts of the centre search share. */
#pragma once

#include "base/memory.h"
#include "base/thread_pool.h"
#include "job/job.h"
#include "scan/frame_source.h"

struct center_search {
    struct thread_pool *pool;
    const struct scan *scan;
    enum signal_kind signal;
    const struct frame_source *source;
    const double *shifts;        /* or nullptr */
    size_t max_reference_frames; /* darks, and flats of each group, to average; 0 for the default */
};

/* Images whose lines are each the mean of some detector rows: [image][line][column]. */
struct image_stack {
    size_t count, line_count, column_count;
    size_t first_row, rows_per_line;
    float *values;
};

/* Like `shape`, with `count` images of zeros. Release with free(images->values). */
bool image_stack_create(struct image_stack *images, const struct image_stack *shape, size_t count,
                        struct error *error);

static inline float *image_stack_get_line(const struct image_stack *images, size_t image_index,
                                          size_t line)
{
    return images->values + (image_index * images->line_count + line) * images->column_count;
}

/* The detector row at a line's middle. */
static inline double image_stack_get_row(const struct image_stack *images, double line)
{
    return (double)images->first_row + (line + 0.5) * (double)images->rows_per_line - 0.5;
}

/* Reads projections, listed in ascending order, as finite attenuation in the shape given. */
bool read_views(const struct center_search *search, const struct image_stack *shape,
                const size_t *projections, size_t count, struct image_stack *views,
                struct error *error);

/* Removes spikes, and the narrow pattern common to `reference_views`. Those are indices of images
 * far enough apart in angle to have little else in common, sorted by angle. */
bool clean_views(struct thread_pool *pool, struct image_stack *views, const size_t *reference_views,
                 size_t reference_view_count, struct error *error);

/* For each line, the factor that balances its signal against its noise. For free(). */
float *compute_line_gains(struct thread_pool *pool, const struct image_stack *views,
                          struct error *error);

/* Statistics of the sample. The two numbers are medians over the reference views. */
struct sample_stats {
    double attenuation;   /* a view's maximum */
    double motion;        /* how much its fine detail differs from another's, noise included */
    struct range columns; /* where detail moves; empty unless there is air on both sides */
};

bool sample_stats_measure(struct thread_pool *pool, struct sample_stats *stats,
                          const struct image_stack *views, const float *gains,
                          const size_t *reference_views, size_t reference_view_count,
                          struct error *error);

/* A value and its standard error. */
struct estimate {
    double value, error;
};
