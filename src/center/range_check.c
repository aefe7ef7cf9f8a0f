#include "center/range_check.h"

#include "base/order.h"
#include "center/moments.h"

#include <math.h>
#include <stdlib.h>

constexpr double DEGREE = M_PI / 180;
constexpr double MIN_DECLARED_SPAN = 165 * DEGREE;
constexpr double MAX_DECLARED_SPAN = 750 * DEGREE;
constexpr int MIN_PROJECTIONS = 32;
constexpr int MAX_PAIRS = 6;
/* Shifts between profiles: for a sample mostly in view, and for an axis near the edge. */
constexpr int MAX_SHIFT = PROFILE_LENGTH * 5 / 8;
constexpr int MAX_OFFSET_AXIS_SHIFT = PROFILE_LENGTH - 8;

/* A smaller relative error of the range is accepted. */
constexpr double MIN_RANGE_ERROR = 0.05;
/* Opposite views with a smaller mismatch confirm the declared range. */
constexpr double MIN_DECLARED_MISMATCH = 0.01;
/* Views at another distance are opposite if their mismatch is below the first value, and smaller by
 * these ratios than that of the declared opposites and than their own without mirroring. */
constexpr double MAX_OPPOSITE_MISMATCH = 0.15;
constexpr double MIN_DECLARED_RATIO = 4;
constexpr double MIN_UNMIRRORED_RATIO = 2;

/* Projections at even steps, from the first to the last. A lag is a distance between two. */
struct view_series {
    size_t count;
    double declared_span; /* radians; positive */
    struct profile *profiles;
    struct profile slopes[MAX_PROFILES], mirrored_slopes[MAX_PROFILES];
    double mismatch_by_lag[MAX_PROFILES];
};

struct view_pairs {
    size_t count;
    struct profile left[MAX_PAIRS], right[MAX_PAIRS];
};

static struct view_pairs select_pairs(const struct view_series *series, size_t lag,
                                      bool is_mirrored)
{
    const size_t available_count = series->count - lag;
    struct view_pairs pairs = {.count = size_min(available_count, MAX_PAIRS)};
    for (size_t i = 0; i < pairs.count; i++) {
        const size_t first = (2 * i + 1) * available_count / (2 * pairs.count);
        pairs.left[i] = series->slopes[first];
        pairs.right[i] = (is_mirrored ? series->mirrored_slopes : series->slopes)[first + lag];
    }
    return pairs;
}

/* With one shift for all pairs, as a fixed axis requires. */
static double compute_joint_mismatch(const struct view_series *series, size_t lag, int max_shift)
{
    const struct view_pairs pairs = select_pairs(series, lag, true);
    return profile_difference_get_mismatch(
        profiles_compare(pairs.left, pairs.right, pairs.count, max_shift));
}

/* With a shift for each pair, so that drift has no effect. */
static double compute_median_mismatch(const struct view_series *series, size_t lag,
                                      bool is_mirrored)
{
    const struct view_pairs pairs = select_pairs(series, lag, is_mirrored);
    double mismatches[MAX_PAIRS];
    for (size_t i = 0; i < pairs.count; i++)
        mismatches[i] = profile_difference_get_mismatch(
            profiles_compare(&pairs.left[i], &pairs.right[i], 1, MAX_SHIFT));
    return compute_quantile(mismatches, pairs.count, 0.5);
}

static double get_declared_lag(const struct view_series *series)
{
    return M_PI / series->declared_span * (double)(series->count - 1);
}

static double compute_declared_mismatch(const struct view_series *series)
{
    const size_t lag = size_min((size_t)round(get_declared_lag(series)), series->count - 1);
    const double mismatch = compute_median_mismatch(series, lag, true);
    const bool is_full_turn = 3 * lag < 2 * series->count;
    return is_full_turn ? fmin(mismatch, compute_joint_mismatch(series, lag, MAX_OFFSET_AXIS_SHIFT))
                        : mismatch;
}

static size_t get_min_lag(const struct view_series *series)
{
    return series->count / 5;
}

static bool measure_lag(void *user_data, size_t index, struct error *)
{
    struct view_series *series = user_data;
    const size_t lag = get_min_lag(series) + index;
    series->mismatch_by_lag[lag] = compute_joint_mismatch(series, lag, MAX_SHIFT);
    return true;
}

/* The span in radians at which the views that are mirror images lie half a turn apart, or 0. */
static double find_span_from_opposites(const struct view_series *series, double declared_mismatch)
{
    const double *mismatches = series->mismatch_by_lag;
    size_t lag = get_min_lag(series);
    for (size_t i = lag; i < series->count; i++)
        lag = mismatches[i] < mismatches[lag] ? i : lag;
    /* Views that match equally without mirroring are symmetric, and show nothing. */
    const double unmirrored_mismatch = compute_median_mismatch(series, lag, false);
    const double span = M_PI * (double)(series->count - 1) / (double)lag;
    const bool is_significant = lag > get_min_lag(series) &&
                                mismatches[lag] < MAX_OPPOSITE_MISMATCH &&
                                MIN_DECLARED_RATIO * mismatches[lag] < declared_mismatch &&
                                MIN_UNMIRRORED_RATIO * mismatches[lag] < unmirrored_mismatch;
    return is_significant ? span : 0;
}

/* With the axis near the edge, opposite views overlap too little to be searched for. In a full turn
 * they are half the scan apart, and the last view repeats the first. */
static bool is_offset_full_turn(const struct view_series *series, double declared_mismatch)
{
    const size_t last = series->count - 1;
    const double closure_mismatch = profile_difference_get_mismatch(
        profiles_compare(&series->slopes[0], &series->slopes[last], 1, 0));
    const double mismatch = fmax(
        closure_mismatch, compute_joint_mismatch(series, series->count / 2, MAX_OFFSET_AXIS_SHIFT));
    return mismatch < MAX_OPPOSITE_MISMATCH &&
           MIN_DECLARED_RATIO * mismatch <
               fmin(declared_mismatch, compute_median_mismatch(series, series->count / 2, false));
}

/* Sets `*span` to the span in radians that the views show, or to 0 without evidence for one. */
static bool estimate_span(struct thread_pool *pool, struct view_series *series, double *span,
                          struct error *error)
{
    for (size_t i = 0; i < series->count; i++) {
        const struct profile mirrored = profile_mirror(&series->profiles[i]);
        series->slopes[i] = profile_differentiate(&series->profiles[i]);
        series->mirrored_slopes[i] = profile_differentiate(&mirrored);
    }
    *span = 0;
    const double declared_mismatch = compute_declared_mismatch(series);
    const double noise_mismatch = compute_median_mismatch(series, 1, false);
    if (declared_mismatch < fmax(MIN_DECLARED_MISMATCH, 2 * noise_mismatch))
        return true;
    if (!thread_pool_run(pool, series->count - get_min_lag(series), measure_lag, series, error))
        return false;
    *span = find_span_from_opposites(series, declared_mismatch);
    if (*span == 0 && is_offset_full_turn(series, declared_mismatch))
        *span = 2 * M_PI;
    /* Less than half a turn has no opposite views. */
    if (*span == 0)
        *span = moments_find_span(series->profiles, series->count, series->declared_span,
                                  fmin(series->declared_span, 200 * DEGREE));
    return true;
}

/* Lists `count` projections at even steps. False if their angles are not evenly spaced. */
static bool select_projections(const struct scan *scan, size_t count, size_t *projections)
{
    const size_t last = scan_get_projection_count(scan) - 1;
    const double step = (scan->angles[last] - scan->angles[0]) / (double)(count - 1);
    for (size_t i = 0; i < count; i++) {
        projections[i] = (i * last + (count - 1) / 2) / (count - 1);
        if (fabs(scan->angles[projections[i]] - scan->angles[0] - (double)i * step) > fabs(step))
            return false;
    }
    return true;
}

bool range_check_run(const struct center_search *search, struct error *error)
{
    const struct scan *scan = search->scan;
    const size_t projection_count = scan_get_projection_count(scan);
    const size_t count = size_min(projection_count, MAX_PROFILES);
    const double first_angle = scan->angles[0], last_angle = scan->angles[projection_count - 1];
    const double declared_span = fabs(last_angle - first_angle);
    size_t projections[MAX_PROFILES];
    if (count < MIN_PROJECTIONS || scan->column_count < MIN_PROFILED_COLUMNS ||
        declared_span < MIN_DECLARED_SPAN || declared_span > MAX_DECLARED_SPAN ||
        !select_projections(scan, count, projections))
        return true;
    struct view_series *series = allocate_array(1, sizeof *series, error);
    if (!series)
        return false;
    series->count = count;
    series->declared_span = declared_span;
    series->profiles = profiles_read(search, projections, count, error);
    double span = 0;
    const bool ok = series->profiles && estimate_span(search->pool, series, &span, error);
    free(series->profiles);
    free(series);
    if (!ok || span == 0 || fabs(span / declared_span - 1) < MIN_RANGE_ERROR)
        return ok;
    return fail(error, STATUS_INVALID,
                "the angle range is wrong: the angles span %.4g degrees, but the projections show "
                "a rotation of about %.0f%s. Give the true first and last angle with "
                "geometry.angle_range, or add inconsistent_views to input.tolerate",
                declared_span / DEGREE, span / DEGREE,
                span < MIN_DECLARED_SPAN ? ", as in an aborted scan" : "");
}
