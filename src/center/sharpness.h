/* How sharp a slice is: the root mean square of its smoothed gradient, divided by the mean. The
 * ratio is high where few steep edges hold all the contrast. Arcs, streaks and doubled edges lower
 * it. Gradients towards the axis have a low weight, as ring artefacts are sharp at any centre. */
#pragma once

#include "base/sizes.h"
#include "base/thread_pool.h"

/* Pixels this near to an image's border have no gradient. */
constexpr int GRADIENT_RADIUS = 2;

struct gradients {
    double count, sum, squares;
};

/* Around the axis, in an image's pixels. */
struct disc {
    double x, y, radius;
};

/* A slice, or a part of one. Only the pixels in `disc` are scored. */
struct image {
    const float *values;
    size_t width, height;
    struct disc disc;
};

/* The columns of a row that are in the disc and have a gradient. */
struct range image_get_scored_columns(const struct image *image, size_t row);

struct gradients image_sum_gradients(const struct image *image, struct range columns,
                                     struct range rows);

static inline struct gradients gradients_add(struct gradients a, struct gradients b)
{
    return (struct gradients){a.count + b.count, a.sum + b.sum, a.squares + b.squares};
}

/* At least 1. */
double gradients_get_sharpness(struct gradients gradients);

/* The geometric mean of the sharpness at several binnings, of which noise dominates only the
 * finest. */
bool image_compute_sharpness(struct thread_pool *pool, const struct image *image, double *sharpness,
                             struct error *error);
