#include "center/profiles.h"

#include "input/frame_validation.h"

#include <math.h>
#include <stdlib.h>

/* Of the triangular smoothing kernel, in profile elements or in columns, whichever are wider. */
constexpr double KERNEL_RADIUS = 3;
/* Below this, profiles count as constant. */
constexpr double MIN_VARIANCE = 1e-9;

struct resample_task {
    const struct image_stack *views;
    struct profile *profiles;
    double weight;
};

static bool add_resampled_view(void *user_data, size_t view, struct error *)
{
    const struct resample_task *task = user_data;
    const size_t column_count = task->views->column_count;
    const float *line = image_stack_get_line(task->views, view, 0);
    const double pitch = (double)column_count / PROFILE_LENGTH;
    const double radius = KERNEL_RADIUS * fmax(pitch, 1);
    for (int i = 0; i < PROFILE_LENGTH; i++) {
        const double position = (i + 0.5) * pitch - 0.5;
        const size_t end = size_min((size_t)(position + radius) + 1, column_count);
        double sum = 0, weight_sum = 0;
        for (size_t column = (size_t)fmax(ceil(position - radius), 0); column < end; column++) {
            const double weight = radius - fabs((double)column - position);
            sum += weight * line[column];
            weight_sum += weight;
        }
        task->profiles[view].values[i] += (float)(task->weight * sum / weight_sum);
    }
    return true;
}

struct profile *profiles_read(const struct center_search *search, const size_t *projections,
                              size_t count, struct error *error)
{
    struct range rows[MAX_PROBE_ROWS];
    const size_t row_count = frame_validation_get_probe_rows(search->scan, rows);
    struct profile *profiles = allocate_array(count, sizeof *profiles, error);
    bool ok = profiles != nullptr;
    for (size_t i = 0; ok && i < row_count; i++) {
        const struct image_stack shape = {.line_count = 1,
                                          .column_count = search->scan->column_count,
                                          .first_row = rows[i].first,
                                          .rows_per_line = 1};
        struct image_stack views = {};
        struct resample_task task = {&views, profiles, 1 / (double)row_count};
        ok = read_views(search, &shape, projections, count, &views, error) &&
             thread_pool_run(search->pool, count, add_resampled_view, &task, error);
        free(views.values);
    }
    if (ok)
        return profiles;
    free(profiles);
    return nullptr;
}

struct profile profile_differentiate(const struct profile *profile)
{
    struct profile slope = {};
    for (int i = 1; i + 1 < PROFILE_LENGTH; i++)
        slope.values[i] = profile->values[i + 1] - profile->values[i - 1];
    slope.values[0] = slope.values[1];
    slope.values[PROFILE_LENGTH - 1] = slope.values[PROFILE_LENGTH - 2];
    return slope;
}

struct profile profile_mirror(const struct profile *profile)
{
    struct profile mirrored;
    for (int i = 0; i < PROFILE_LENGTH; i++)
        mirrored.values[i] = profile->values[PROFILE_LENGTH - 1 - i];
    return mirrored;
}

double profile_difference_get_mismatch(struct profile_difference difference)
{
    return (difference.residual + MIN_VARIANCE) / (difference.variance + MIN_VARIANCE);
}

static struct profile_difference
compare_at_shift(const struct profile *left, const struct profile *right, size_t count, int shift)
{
    const int length = PROFILE_LENGTH - abs(shift);
    struct profile_difference total = {};
    for (size_t pair = 0; pair < count; pair++) {
        const float *a = left[pair].values + (shift > 0 ? shift : 0);
        const float *b = right[pair].values + (shift < 0 ? -shift : 0);
        double sum_a = 0, sum_b = 0, squares = 0, products = 0;
        for (int i = 0; i < length; i++) {
            const double x = a[i], y = b[i];
            sum_a += x;
            sum_b += y;
            squares += x * x + y * y;
            products += x * y;
        }
        const double variance = squares - (sum_a * sum_a + sum_b * sum_b) / length;
        total.variance += variance;
        total.residual += variance - 2 * (products - sum_a * sum_b / length);
    }
    const double element_count = (double)count * length;
    return (struct profile_difference){total.residual / element_count,
                                       total.variance / element_count};
}

struct profile_difference profiles_compare(const struct profile *left, const struct profile *right,
                                           size_t count, int max_shift)
{
    struct profile_difference best = compare_at_shift(left, right, count, 0);
    int best_shift = 0;
    for (int shift = -max_shift; shift <= max_shift; shift++) {
        const struct profile_difference candidate = compare_at_shift(left, right, count, shift);
        if (profile_difference_get_mismatch(candidate) < profile_difference_get_mismatch(best)) {
            best = candidate;
            best_shift = shift;
        }
    }
    /* A parabola gives the minimum between two shifts. */
    const double before = compare_at_shift(left, right, count, best_shift - 1).residual;
    const double after = compare_at_shift(left, right, count, best_shift + 1).residual;
    const double curvature = before + after - 2 * best.residual;
    if (fmin(before, after) >= best.residual && curvature > 0)
        best.residual = fmax(best.residual - pow(after - before, 2) / (8 * curvature), 0);
    return best;
}
