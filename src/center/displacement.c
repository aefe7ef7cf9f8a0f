/* A displacement is a difference between consecutive views that is far larger than the neighbouring
 * differences, and that a translation removes. */
#include "center/displacement.h"

#include "base/order.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

constexpr int NEIGHBOR_RADIUS = 8;
constexpr int BLOCKS_PER_LINE = 256;
/* The largest displacement is the detector's width over this. */
constexpr int MAX_SHIFT_DIVISOR = 12;

/* Of a difference's variance: the minimum relative to the neighbours' median, and the maximum that
 * the translation may leave, relative to the difference itself. */
constexpr double MIN_OUTLIER_RATIO = 2.5;
constexpr double MAX_RESIDUAL_RATIO = 0.6;
/* In pixels. */
constexpr double MIN_DISPLACEMENT = 1;
/* Relative to the mean step of a half turn. Across a wider step the sample itself moves. */
constexpr double MAX_ANGLE_STEP = 1.5;

/* The variance of the block means of view + 1, translated back by `shift`, minus those of `view`.
 */
static double compute_difference(const struct image_stack *views, size_t view, ptrdiff_t shift)
{
    const size_t margin = views->column_count / MAX_SHIFT_DIVISOR;
    const size_t block = divide_up(views->column_count, BLOCKS_PER_LINE);
    const size_t block_count = (views->column_count - 2 * margin) / block;
    const float *first = image_stack_get_line(views, view, 0) + margin;
    const float *second = image_stack_get_line(views, view + 1, 0) + margin + shift;
    double sum = 0, sum_of_squares = 0;
    for (size_t i = 0; i < block_count; i++) {
        float difference = 0;
        for (size_t j = i * block; j < (i + 1) * block; j++)
            difference += second[j] - first[j];
        sum += difference;
        sum_of_squares += difference * difference;
    }
    return sum_of_squares - sum * sum / (double)block_count;
}

struct registration {
    double shift, difference;
};

static struct registration register_views(const struct image_stack *views, size_t view)
{
    const ptrdiff_t limit = (ptrdiff_t)(views->column_count / MAX_SHIFT_DIVISOR) - 1;
    ptrdiff_t best = 0;
    double minimum = compute_difference(views, view, 0);
    for (ptrdiff_t shift = -limit; shift <= limit; shift++) {
        const double difference = compute_difference(views, view, shift);
        if (difference < minimum) {
            minimum = difference;
            best = shift;
        }
    }
    const double left = compute_difference(views, view, best - 1) - minimum;
    const double right = compute_difference(views, view, best + 1) - minimum;
    const double vertex = left > 0 && right > 0 ? (left - right) / (2 * (left + right)) : 0;
    return (struct registration){(double)best + vertex, minimum};
}

/* The displacement from `view` to the next one, less the sample's own motion; or 0. */
static double measure_step(const struct focus_sinogram *sinogram, const double *differences,
                           size_t view)
{
    const struct image_stack *views = &sinogram->views;
    const double *angles = sinogram->search->scan->angles;
    const double angle_step =
        fabs(angles[sinogram->projections[view + 1]] - angles[sinogram->projections[view]]);
    double values[2 * NEIGHBOR_RADIUS + 1];
    const size_t first =
        size_min(view - size_min(view, NEIGHBOR_RADIUS), views->count - 1 - COUNT_OF(values));
    memcpy(values, differences + first, sizeof values);
    const double typical_difference = compute_quantile(values, COUNT_OF(values), 0.5);
    if (angle_step > MAX_ANGLE_STEP * M_PI / (double)views->count ||
        !(differences[view] > MIN_OUTLIER_RATIO * typical_difference))
        return 0;
    const struct registration registration = register_views(views, view);
    if (registration.difference >
        fmin(MAX_RESIDUAL_RATIO * differences[view], MIN_OUTLIER_RATIO * typical_difference))
        return 0;
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] = register_views(views, first + i).shift;
    const double step = registration.shift - compute_quantile(values, COUNT_OF(values), 0.5);
    return fabs(step) >= MIN_DISPLACEMENT ? step : 0;
}

bool displacement_measure(const struct focus_sinogram *sinogram, double **shifts,
                          struct error *error)
{
    const size_t count = sinogram->views.count;
    *shifts = nullptr;
    if (count < 4 * NEIGHBOR_RADIUS)
        return true;
    double *offsets = allocate_array(2 * count, sizeof *offsets, error);
    if (!offsets)
        return false;
    double *work = offsets + count;
    for (size_t view = 0; view + 1 < count; view++)
        work[view] = compute_difference(&sinogram->views, view, 0);
    size_t step_count = 0;
    for (size_t view = 0; view + 1 < count; view++) {
        const double step = measure_step(sinogram, work, view);
        offsets[view + 1] = offsets[view] + step;
        step_count += step != 0;
    }
    memcpy(work, offsets, count * sizeof *work);
    const double median = compute_quantile(work, count, 0.5);
    for (size_t view = 0; view < count; view++)
        offsets[view] -= median;
    /* Many steps are the largest of a jitter, whose smaller steps are missing from the sum. */
    if (step_count > 0 && step_count <= NEIGHBOR_RADIUS)
        *shifts = offsets;
    else
        free(offsets);
    return true;
}
