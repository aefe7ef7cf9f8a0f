/* Removes detector artefacts: they are static while the sample rotates, so they resemble a feature
 * on the axis. */
#include "center/search.h"

#include "base/order.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

constexpr int STRIPE_RADIUS = 7;
constexpr int STRIPE_WINDOW = 2 * STRIPE_RADIUS + 1;

constexpr int GROUP_COUNT = 4;
constexpr int VARIANCE_RADIUS = 3;

constexpr float SPIKE_SIGMAS = 5;
/* An unusually strong stripe's square must exceed this multiple of its variance. */
constexpr float STRONG_STRIPE_RATIO = 200;
/* The sample changes slowly with the angle, so its variance understates its contribution to the
 * mean. */
constexpr float MOTION_VARIANCE_FACTOR = 8;

/* Each choice is a minimum or a maximum, which avoids unpredictable branches. */
static float compute_median_of_three(float a, float b, float c)
{
    const float low = a < b ? a : b, high = a > b ? a : b;
    const float capped = c < high ? c : high;
    return capped > low ? capped : low;
}

static void remove_spikes(float *values, size_t count, float *medians)
{
    double sum_of_squares = 0;
    for (size_t i = 1; i + 1 < count; i++) {
        medians[i] = compute_median_of_three(values[i - 1], values[i], values[i + 1]);
        sum_of_squares += (values[i] - medians[i]) * (values[i] - medians[i]);
    }
    const float limit = SPIKE_SIGMAS * (float)sqrt(sum_of_squares / (double)count);
    for (size_t i = 1; i + 1 < count; i++)
        if (fabsf(values[i] - medians[i]) > limit)
            values[i] = medians[i];
}

/* Reflects at the ends. */
static float get_reflected(const float *values, size_t count, ptrdiff_t index)
{
    const ptrdiff_t last = (ptrdiff_t)count - 1;
    return values[index < 0 ? -index : index > last ? 2 * last - index : index];
}

/* Inserts `value` into `sorted`, whose element at `free_index` is unused. */
static void insert_sorted(float *sorted, size_t count, size_t free_index, float value)
{
    for (; free_index > 0 && sorted[free_index - 1] > value; free_index--)
        sorted[free_index] = sorted[free_index - 1];
    for (; free_index + 1 < count && sorted[free_index + 1] < value; free_index++)
        sorted[free_index] = sorted[free_index + 1];
    sorted[free_index] = value;
}

static void apply_median_filter(const float *source, size_t count, float *destination)
{
    float sorted[STRIPE_WINDOW];
    for (size_t i = 0; i < STRIPE_WINDOW; i++)
        insert_sorted(sorted, i + 1, i, get_reflected(source, count, (ptrdiff_t)i - STRIPE_RADIUS));
    for (size_t i = 0; i < count; i++) {
        destination[i] = sorted[STRIPE_RADIUS];
        const float outgoing = get_reflected(source, count, (ptrdiff_t)i - STRIPE_RADIUS);
        size_t free_index = 0;
        while (free_index + 1 < STRIPE_WINDOW && sorted[free_index] != outgoing)
            free_index++;
        insert_sorted(sorted, STRIPE_WINDOW, free_index,
                      get_reflected(source, count, (ptrdiff_t)i + STRIPE_RADIUS + 1));
    }
}

/* Keeps the narrow component of `profile`. A median misses stripes on a slope, so the trend is
 * subtracted first; a second median preserves the edges that the trend has blurred. */
static void extract_stripes(float *profile, size_t count, float *work)
{
    apply_median_filter(profile, count, work);
    for (size_t i = 0; i < count; i++)
        for (ptrdiff_t j = -STRIPE_RADIUS; j <= STRIPE_RADIUS; j++)
            profile[i] -= get_reflected(work, count, (ptrdiff_t)i + j) / STRIPE_WINDOW;
    apply_median_filter(profile, count, work);
    for (size_t i = 0; i < count; i++)
        profile[i] -= work[i];
}

struct clean_task {
    struct image_stack *views;
    const size_t *reference_views;
    size_t reference_view_count;
};

static float compute_local_mean(const float *values, size_t count, size_t index)
{
    float sum = 0;
    for (ptrdiff_t j = -VARIANCE_RADIUS; j <= VARIANCE_RADIUS; j++)
        sum += get_reflected(values, count, (ptrdiff_t)index + j);
    return sum / (2 * VARIANCE_RADIUS + 1);
}

/* The median of local means. */
static float compute_typical_value(const float *values, size_t count, float *work)
{
    size_t sample_count = 0;
    for (size_t i = 0; i < count; i += 2 * VARIANCE_RADIUS + 1)
        work[sample_count++] = compute_local_mean(values, count, i);
    qsort(work, sample_count, sizeof *work, compare_floats);
    return work[sample_count / 2];
}

/* Estimates the stripes from each group of reference views, and computes their mean and its
 * variance. */
static void measure_stripes(const struct clean_task *task, size_t line, float *stripes,
                            float *variance, float *work)
{
    const size_t column_count = task->views->column_count,
                 group_size = task->reference_view_count / GROUP_COUNT;
    float *profile = work + column_count;
    for (size_t group = 0; group < GROUP_COUNT; group++) {
        memset(profile, 0, column_count * sizeof *profile);
        for (size_t view = group * group_size; view < (group + 1) * group_size; view++) {
            const float *values =
                image_stack_get_line(task->views, task->reference_views[view], line);
            for (size_t i = 0; i < column_count; i++)
                profile[i] += values[i] / (float)group_size;
        }
        extract_stripes(profile, column_count, work);
        for (size_t i = 0; i < column_count; i++) {
            stripes[i] += profile[i] / GROUP_COUNT;
            variance[i] += profile[i] * profile[i] / GROUP_COUNT;
        }
    }
    for (size_t i = 0; i < column_count; i++)
        work[i] = fmaxf(variance[i] - stripes[i] * stripes[i], 0) / (GROUP_COUNT - 1);
    for (size_t i = 0; i < column_count; i++)
        variance[i] = compute_local_mean(work, column_count, i);
}

/* A nearly static edge resembles a stripe, and subtracting it would shift it. So a stripe is
 * subtracted only to the extent that it is typical of its line, or constant over all angles. */
static void remove_stripes(const struct clean_task *task, size_t line, float *work)
{
    const struct image_stack *views = task->views;
    const size_t column_count = views->column_count;
    float *stripes = work + 2 * column_count, *variance = stripes + column_count,
          *scratch = work + column_count;
    measure_stripes(task, line, stripes, variance, work);
    for (size_t i = 0; i < column_count; i++)
        work[i] = stripes[i] * stripes[i];
    const float typical_variance = compute_typical_value(variance, column_count, scratch);
    const float typical_power =
        fmaxf(compute_typical_value(work, column_count, scratch) - typical_variance, 0);
    for (size_t i = 0; i < column_count; i++) {
        const float power = fmaxf(typical_power, work[i] - STRONG_STRIPE_RATIO * variance[i]);
        const float motion = MOTION_VARIANCE_FACTOR * fmaxf(variance[i] - 2 * typical_variance, 0);
        stripes[i] *= power > 0 ? power / (power + variance[i] + motion) : 0;
    }
    for (size_t view = 0; view < views->count; view++) {
        float *values = image_stack_get_line(views, view, line);
        for (size_t i = 0; i < column_count; i++)
            values[i] -= stripes[i];
    }
}

static bool clean_line(void *user_data, size_t line, struct error *error)
{
    const struct clean_task *task = user_data;
    const struct image_stack *views = task->views;
    float *work = allocate_array(4 * views->column_count, sizeof *work, error);
    if (!work)
        return false;
    if (views->column_count > STRIPE_WINDOW && task->reference_view_count >= GROUP_COUNT)
        remove_stripes(task, line, work);
    for (size_t view = 0; view < views->count; view++)
        remove_spikes(image_stack_get_line(views, view, line), views->column_count, work);
    free(work);
    return true;
}

bool clean_views(struct thread_pool *pool, struct image_stack *views, const size_t *reference_views,
                 size_t reference_view_count, struct error *error)
{
    struct clean_task task = {views, reference_views, reference_view_count};
    return thread_pool_run(pool, views->line_count, clean_line, &task, error);
}
