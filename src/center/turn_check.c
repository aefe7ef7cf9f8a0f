#include "center/turn_check.h"

#include "base/order.h"
#include "center/profiles.h"

#include <math.h>
#include <stdlib.h>

constexpr int MAX_PAIRS = 12;
constexpr int MIN_PROJECTIONS = 6 * MAX_PAIRS;
constexpr int MAX_DRIFT = PROFILE_LENGTH / 16;
constexpr double MIN_ANGLE_TOLERANCE = 1e-3;

/* A sample has changed if the RMS difference exceeds all of these: a fraction of the profile's
 * standard deviation, an attenuation, and a multiple of that between consecutive projections. */
constexpr double MAX_RELATIVE_CHANGE = 0.07;
constexpr double MAX_ABSOLUTE_CHANGE = 0.015;
constexpr double MAX_NOISE_MULTIPLE = 2;

struct turn_pair {
    size_t first, last;
};

static double get_angle_distance(const struct scan *scan, size_t left, size_t right)
{
    return fabs(remainder(scan->angles[left] - scan->angles[right], 2 * M_PI));
}

/* The last projection within half a step of the angle of `first`, if it is at least a quarter of
 * the scan later; otherwise 0. */
static size_t find_last_repetition(const struct scan *scan, size_t first)
{
    const size_t count = scan_get_projection_count(scan);
    const double tolerance = get_angle_distance(scan, first, first + 1) / 2 + MIN_ANGLE_TOLERANCE;
    for (size_t i = count - 1; i > first + count / 4; i--)
        if (get_angle_distance(scan, first, i) <= tolerance)
            return i;
    return 0;
}

/* Lists the pairs' projections and the successor of each first one, ascending and distinct. */
static size_t list_projections(const struct turn_pair *pairs, size_t pair_count,
                               size_t *projections)
{
    for (size_t i = 0; i < pair_count; i++) {
        projections[3 * i] = pairs[i].first;
        projections[3 * i + 1] = pairs[i].first + 1;
        projections[3 * i + 2] = pairs[i].last;
    }
    qsort(projections, 3 * pair_count, sizeof *projections, compare_sizes);
    size_t count = 1;
    for (size_t i = 1; i < 3 * pair_count; i++)
        if (projections[i] != projections[count - 1])
            projections[count++] = projections[i];
    return count;
}

bool turn_check_run(const struct center_search *search, struct error *error)
{
    const struct scan *scan = search->scan;
    const size_t projection_count = scan_get_projection_count(scan);
    if (projection_count < MIN_PROJECTIONS || scan->column_count < MIN_PROFILED_COLUMNS)
        return true;
    /* From the first third of the scan, most of which a slight overscan does not repeat. */
    struct turn_pair pairs[MAX_PAIRS];
    size_t pair_count = 0;
    for (size_t i = 0; i < MAX_PAIRS; i++) {
        const size_t first = i * projection_count / 3 / MAX_PAIRS;
        pairs[pair_count] = (struct turn_pair){first, find_last_repetition(scan, first)};
        pair_count += pairs[pair_count].last > 0;
    }
    if (pair_count < MAX_PAIRS * 3 / 4)
        return true;

    size_t projections[3 * MAX_PAIRS];
    const struct index_list list =
        index_list_from_array(projections, list_projections(pairs, pair_count, projections));
    struct profile *profiles = profiles_read(search, projections, list.count, error);
    if (!profiles)
        return false;
    double changes[MAX_PAIRS], noises[MAX_PAIRS], variances[MAX_PAIRS];
    for (size_t i = 0; i < pair_count; i++) {
        const struct profile *first = &profiles[index_list_count_below(list, pairs[i].first)];
        const struct profile *last = &profiles[index_list_count_below(list, pairs[i].last)];
        const struct profile_difference difference = profiles_compare(first, last, 1, MAX_DRIFT);
        changes[i] = difference.residual;
        variances[i] = difference.variance / 2;
        noises[i] = profiles_compare(first, first + 1, 1, MAX_DRIFT).residual;
    }
    free(profiles);
    const double change = sqrt(compute_quantile(changes, pair_count, 0.5));
    const double noise = sqrt(compute_quantile(noises, pair_count, 0.5));
    const double deviation = sqrt(compute_quantile(variances, pair_count, 0.5));
    if (!(change > MAX_RELATIVE_CHANGE * deviation && change > MAX_ABSOLUTE_CHANGE &&
          change > MAX_NOISE_MULTIPLE * noise))
        return true;
    const size_t *file_indices = scan->file_indices[STACK_PROJECTIONS];
    return fail(error, STATUS_INVALID,
                "the sample changes between turns: projections at equal angles, such as %zu and "
                "%zu, differ by %.0f%% of their contrast. Select one turn or half turn with "
                "input.projections; to average all turns, add inconsistent_views to input.tolerate",
                file_indices[pairs[0].first], file_indices[pairs[0].last],
                100 * change / deviation);
}
