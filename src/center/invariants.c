#include "center/invariants.h"

#include <math.h>
#include <stdlib.h>

/* Slow variation is that of the means over this many runs of consecutive views. */
constexpr size_t RUN_COUNT = 8;
constexpr size_t COLUMNS_PER_EDGE_COLUMN = 50;
/* The sample is truncated if the attenuation at the edges is above this fraction of the peak, or
 * its mass varies by more than this fraction. */
constexpr double MAX_EDGE_ATTENUATION = 0.15;
constexpr double MAX_MASS_VARIATION = 0.03;
/* In lines. */
constexpr double MAX_PROFILE_ERROR = 1.5;
/* Smoothing correlates the lines, so the residual of a fit understates its error by this factor. */
constexpr double PROFILE_BIAS_FACTOR = 2.5;

struct moments {
    double mass, center, variance, edge, peak;
};

/* `profile` has an element for each column. */
static struct moments compute_moments(const struct image_stack *views, size_t view, double *profile)
{
    const size_t width = views->column_count;
    const size_t edge_width = divide_up(width, COLUMNS_PER_EDGE_COLUMN);
    for (size_t y = 0; y < views->line_count; y++) {
        const float *line = image_stack_get_line(views, view, y);
        for (size_t x = 0; x < width; x++)
            profile[x] = (y ? profile[x] : 0) + line[x];
    }
    double left = 0, right = 0;
    for (size_t x = 0; x < edge_width; x++) {
        left += profile[x] / (double)edge_width;
        right += profile[width - 1 - x] / (double)edge_width;
    }
    struct moments moments = {.edge = fmax(fabs(left), fabs(right))};
    for (size_t x = 0; x < width; x++) {
        const double value = profile[x] - (left + right) / 2;
        moments.peak = fmax(moments.peak, value);
        moments.mass += value;
        moments.center += value * (double)x;
        moments.variance += value * (double)(x * x);
    }
    moments.center /= moments.mass;
    moments.variance = moments.variance / moments.mass - moments.center * moments.center;
    return moments;
}

bool measure_centers_of_mass(const struct image_stack *views, struct absolute_positions *positions,
                             struct error *error)
{
    double *profile = allocate_array(views->column_count, sizeof *profile, error);
    if (!profile)
        return false;
    double masses[RUN_COUNT] = {}, mean_mass = 0, variance = 0, mass_variance = 0;
    bool is_in_view = true;
    for (size_t run = 0; run < RUN_COUNT; run++) {
        const size_t first = run * views->count / RUN_COUNT,
                     end = (run + 1) * views->count / RUN_COUNT;
        double edge = 0, peak = 0;
        for (size_t view = first; view < end; view++) {
            const struct moments moments = compute_moments(views, view, profile);
            positions->values[view] = moments.center;
            masses[run] += moments.mass / (double)(end - first);
            variance += moments.variance / (double)views->count;
            edge += moments.edge;
            peak += moments.peak;
            is_in_view &= moments.mass > 0;
        }
        is_in_view &= edge < MAX_EDGE_ATTENUATION * peak;
        mean_mass += masses[run] / RUN_COUNT;
    }
    for (size_t run = 0; run < RUN_COUNT; run++)
        mass_variance += pow(masses[run] / mean_mass - 1, 2) / RUN_COUNT;
    positions->bias = is_in_view && variance > 0 && sqrt(mass_variance) < MAX_MASS_VARIATION
                          ? sqrt(mass_variance * variance)
                          : INFINITY;
    free(profile);
    return true;
}

/* Each line's mass after undoing `shift`; NAN for a line that was outside the view. */
static void compute_profile(const struct image_stack *views, size_t view, double shift,
                            double *profile)
{
    for (size_t y = 0; y < views->line_count; y++) {
        const double position = (double)y + shift, fraction = position - floor(position);
        profile[y] = NAN;
        if (!(position >= 1 && position < (double)views->line_count - 2))
            continue;
        const float *above = image_stack_get_line(views, view, (size_t)position);
        const float *below = above + views->column_count;
        profile[y] = 0;
        for (size_t x = 0; x < views->column_count; x++)
            profile[y] += above[x] + fraction * (below[x] - above[x]);
    }
}

/* The mean of the finite ones of `count` values at a distance of `stride`; NAN unless they are at
 * least half. */
static double compute_finite_mean(const double *values, size_t count, size_t stride)
{
    double sum = 0;
    size_t finite_count = 0;
    for (size_t i = 0; i < count; i++)
        if (isfinite(values[i * stride])) {
            sum += values[i * stride];
            finite_count++;
        }
    return 2 * finite_count >= count ? sum / (double)finite_count : NAN;
}

/* Fits `profile` with `reference` shifted, plus a constant. The error is that of one line's
 * residual, as if all lines had it. */
static struct estimate fit_profile(const double *profile, const double *reference, size_t height)
{
    double count = 0, sum_g = 0, sum_d = 0, sum_gg = 0, sum_gd = 0, sum_dd = 0;
    for (size_t y = 1; y + 1 < height; y++) {
        const double gradient = (reference[y + 1] - reference[y - 1]) / 2;
        const double difference = reference[y] - profile[y];
        if (!isfinite(gradient + difference))
            continue;
        count++;
        sum_g += gradient;
        sum_d += difference;
        sum_gg += gradient * gradient;
        sum_gd += gradient * difference;
        sum_dd += difference * difference;
    }
    const double energy = sum_gg - sum_g * sum_g / count;
    if (count < 4 || !(energy > 1e-3 * sum_gg))
        return (struct estimate){0, INFINITY};
    const double shift = (sum_gd - sum_g * sum_d / count) / energy;
    const double residual = fmax(sum_dd - sum_d * sum_d / count - shift * shift * energy, 0);
    return (struct estimate){shift, sqrt(residual / (count - 2) / energy)};
}

bool match_mass_profiles(const struct image_stack *views, const double *initial,
                         struct absolute_positions *positions, struct error *error)
{
    const size_t height = views->line_count, count = views->count;
    double *profiles = allocate_array(count + 2, height * sizeof *profiles, error);
    if (!profiles)
        return false;
    double *reference = profiles + count * height, *run_mean = reference + height;
    for (size_t view = 0; view < count; view++)
        compute_profile(views, view, initial[view], profiles + view * height);
    for (size_t y = 0; y < height; y++)
        reference[y] = compute_finite_mean(profiles + y, count, height);

    size_t valid_count = 0;
    for (size_t view = 0; view < count; view++) {
        const struct estimate fit = fit_profile(profiles + view * height, reference, height);
        const bool is_valid = fit.error < MAX_PROFILE_ERROR;
        positions->values[view] = initial[view] + (is_valid ? fit.value : 0);
        valid_count += is_valid;
    }
    double variance = 0;
    for (size_t run = 0; run < RUN_COUNT; run++) {
        const size_t first = run * count / RUN_COUNT, end = (run + 1) * count / RUN_COUNT;
        for (size_t y = 0; y < height; y++)
            run_mean[y] = compute_finite_mean(profiles + first * height + y, end - first, height);
        variance += pow(fit_profile(run_mean, reference, height).error, 2) / RUN_COUNT;
    }
    positions->bias = 4 * valid_count > 3 * count ? PROFILE_BIAS_FACTOR * sqrt(variance) : INFINITY;
    free(profiles);
    return true;
}
