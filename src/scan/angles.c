#include "scan/angles.h"

#include "base/order.h"

#include <math.h>
#include <stdlib.h>

constexpr double COINCIDENCE_TOLERANCE = 1e-6;
constexpr double DEGREE = M_PI / 180;
constexpr double MAX_GAP = 10 * M_PI / 180;
constexpr double MAX_GAP_STEPS = 3;

static int compare_angles(const void *left, const void *right)
{
    const struct indexed_angle *a = left, *b = right;
    if (a->angle != b->angle)
        return a->angle < b->angle ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

void angles_sort(struct indexed_angle *angles, size_t count)
{
    qsort(angles, count, sizeof *angles, compare_angles);
}

void angles_fold(struct indexed_angle *angles, size_t count, double period)
{
    for (size_t i = 0; i < count; i++) {
        const double folded = angles[i].angle - period * floor(angles[i].angle / period);
        angles[i].angle = folded >= 0 && folded < period ? folded : 0;
    }
    angles_sort(angles, count);
}

bool angles_compute_weights(const double *angles, size_t count, double period, double *weights,
                            double *max_gap, struct error *error)
{
    struct indexed_angle *sorted = allocate_array(count, sizeof *sorted, error);
    if (!sorted)
        return false;
    /* The offset keeps angles that coincide at `period` on one side of it. */
    for (size_t i = 0; i < count; i++)
        sorted[i] = (struct indexed_angle){angles[i] + COINCIDENCE_TOLERANCE, i};
    angles_fold(sorted, count, period);

    *max_gap = 0;
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && sorted[end].angle - sorted[end - 1].angle < COINCIDENCE_TOLERANCE)
            end++;
        const double previous = first ? sorted[first - 1].angle : sorted[count - 1].angle - period;
        const double next = end < count ? sorted[end].angle : sorted[0].angle + period;
        const double weight = (next + sorted[end - 1].angle - sorted[first].angle - previous) / 2;
        for (size_t i = first; i < end; i++)
            weights[sorted[i].index] = weight / (double)(end - first);
        *max_gap = fmax(*max_gap, sorted[first].angle - previous);
    }
    free(sorted);
    return true;
}

/* The gaps between neighbouring angles around a circle of `period`, in ascending order. */
static void compute_sorted_gaps(const struct scan *scan, double period, double *gaps)
{
    const size_t count = scan_get_projection_count(scan);
    for (size_t i = 0; i < count; i++)
        gaps[i] = scan->angles[i] - period * floor(scan->angles[i] / period);
    const double first = compute_quantile(gaps, count, 0);
    for (size_t i = 0; i < count; i++)
        gaps[i] = (i + 1 < count ? gaps[i + 1] : first + period) - gaps[i];
    compute_quantile(gaps, count, 0);
}

bool scan_find_missing_wedge(const struct scan *scan, double period, double *wedge,
                             struct error *error)
{
    const size_t count = scan_get_projection_count(scan);
    const double min_step = 0.01 * DEGREE;
    double *gaps = allocate_array(count, sizeof *gaps, error);
    if (!gaps)
        return false;
    /* Repeated angles are not steps, and neither is the largest gap of the full circle. */
    compute_sorted_gaps(scan, 2 * M_PI, gaps);
    size_t repeat_count = 0;
    while (repeat_count + 1 < count && gaps[repeat_count] < min_step)
        repeat_count++;
    const double step = repeat_count + 1 < count ? gaps[(repeat_count + count - 2) / 2] : 0;
    compute_sorted_gaps(scan, period, gaps);
    const double max_gap = gaps[count - 1], rounding_margin = 1 + 1e-6;
    *wedge = max_gap > fmax(MAX_GAP, MAX_GAP_STEPS * step) * rounding_margin ? max_gap : 0;
    free(gaps);
    return true;
}

double angles_get_span(const double *angles, size_t count)
{
    double min = INFINITY, max = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        min = fmin(min, angles[i]);
        max = fmax(max, angles[i]);
    }
    return max - min;
}

bool angles_summarize(const double *angles, size_t count, struct angle_summary *summary,
                      struct error *error)
{
    double *steps = allocate_array(count, sizeof *steps, error);
    if (!steps)
        return false;
    for (size_t i = 1; i < count; i++)
        steps[i - 1] = angles[i] - angles[i - 1];
    *summary = (struct angle_summary){angles[0] / DEGREE, angles[count - 1] / DEGREE,
                                      angles_get_span(angles, count) / DEGREE,
                                      compute_quantile(steps, count - 1, 0.5) / DEGREE};
    free(steps);
    return true;
}
