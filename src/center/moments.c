#include "center/moments.h"

#include <math.h>

constexpr int MIN_ORDER = 2;
constexpr int MAX_ORDER = 4;
constexpr int AIR_LENGTH = 3;
constexpr int SUPPORT_MARGIN = 3;
constexpr double SUPPORT_THRESHOLD = 0.05; /* of the largest attenuation */
constexpr double MIN_SPAN = 40 * M_PI / 180;
constexpr double SPAN_STEP = M_PI / 180;

/* Relative standard deviation. */
constexpr double MAX_MASS_VARIATION = 0.02;
/* The fraction of a moment's variance that the best span may leave unexplained. */
constexpr double MAX_UNEXPLAINED_FRACTION = 0.05;
/* The declared span's residual over the best span's: for each order, and their geometric mean. */
constexpr double MIN_ORDER_RATIO = 2;
constexpr double MIN_MEAN_RATIO = 6;
/* Relative to the variance. Residuals below it are discretisation errors. */
constexpr double RESIDUAL_FLOOR = 1e-5;

struct moments {
    size_t count;
    double values[MAX_ORDER + 1][MAX_PROFILES]; /* order 0 is the mass, which divides the others */
};

/* Subtracts the line through the means on both sides of `support`, which are air if the sample is
 * in view. */
static struct profile subtract_baseline(const struct profile *profile, struct range support)
{
    double left = 0, right = 0;
    for (size_t i = 0; i < support.first; i++)
        left += profile->values[i] / (double)support.first;
    for (size_t i = support.end; i < PROFILE_LENGTH; i++)
        right += profile->values[i] / (double)(PROFILE_LENGTH - support.end);
    const double left_position = ((double)support.first - 1) / 2;
    const double distance = (double)(support.end + PROFILE_LENGTH - support.first) / 2;
    struct profile result = {};
    for (size_t i = support.first; i < support.end; i++)
        result.values[i] = (float)(profile->values[i] - left -
                                   (right - left) * ((double)i - left_position) / distance);
    return result;
}

/* The elements that the sample reaches in any view. Noise beyond them would rule the moments. */
static struct range find_support(const struct profile *profiles, size_t count)
{
    const struct range widest = {AIR_LENGTH, PROFILE_LENGTH - AIR_LENGTH};
    double maxima[PROFILE_LENGTH] = {}, peak = 0;
    for (size_t view = 0; view < count; view++) {
        const struct profile profile = subtract_baseline(&profiles[view], widest);
        for (size_t i = 0; i < PROFILE_LENGTH; i++) {
            maxima[i] = fmax(maxima[i], profile.values[i]);
            peak = fmax(peak, maxima[i]);
        }
    }
    struct range support = widest;
    while (support.first + SUPPORT_MARGIN + 1 < support.end &&
           maxima[support.first + SUPPORT_MARGIN] < SUPPORT_THRESHOLD * peak)
        support.first++;
    while (support.first + SUPPORT_MARGIN + 1 < support.end &&
           maxima[support.end - 1 - SUPPORT_MARGIN] < SUPPORT_THRESHOLD * peak)
        support.end--;
    return support;
}

static void measure_moments(const struct profile *profile, struct moments *moments, size_t view)
{
    const float *values = profile->values;
    double mass = 0, centroid = 0;
    for (int i = 0; i < PROFILE_LENGTH; i++) {
        mass += values[i];
        centroid += (double)values[i] * i;
    }
    moments->values[0][view] = mass;
    for (int i = 0; mass > 0 && i < PROFILE_LENGTH; i++) {
        const double offset = i - centroid / mass;
        double term = values[i] / mass;
        for (int order = 1; order <= MAX_ORDER; order++) {
            term *= offset;
            moments->values[order][view] += term;
        }
    }
}

static double compute_dot_product(const double *left, const double *right, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += left[i] * right[i];
    return sum;
}

static void remove_component(double *vector, const double *direction, size_t count)
{
    const double factor = compute_dot_product(vector, direction, count) /
                          compute_dot_product(direction, direction, count);
    for (size_t i = 0; i < count; i++)
        vector[i] -= factor * direction[i];
}

static double compute_mean(const double *values, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i];
    return sum / (double)count;
}

static double compute_variance(const double *values, size_t count)
{
    return compute_dot_product(values, values, count) / (double)count -
           pow(compute_mean(values, count), 2);
}

/* The least-squares residual of one order, as a fraction of its variance, by Gram-Schmidt. */
static double fit_harmonics(const struct moments *moments, int order, double span)
{
    const size_t count = moments->count;
    double basis[MAX_ORDER + 1][MAX_PROFILES] = {}, residual[MAX_PROFILES];
    for (size_t i = 0; i < count; i++)
        residual[i] = moments->values[order][i];
    for (int term = 0; term <= order; term++) {
        const int harmonic = order - 2 * term;
        for (size_t i = 0; i < count; i++) {
            const double phase = harmonic * span * (double)i / (double)(count - 1);
            basis[term][i] = harmonic < 0 ? sin(phase) : cos(phase);
        }
        for (int earlier = 0; earlier < term; earlier++)
            remove_component(basis[term], basis[earlier], count);
        remove_component(residual, basis[term], count);
    }
    return RESIDUAL_FLOOR + compute_dot_product(residual, residual, count) / (double)count /
                                compute_variance(moments->values[order], count);
}

static double compute_log_residual(const struct moments *moments, double span)
{
    double sum = 0;
    for (int order = MIN_ORDER; order <= MAX_ORDER; order++)
        sum += log(fit_harmonics(moments, order, span));
    return sum / (MAX_ORDER - MIN_ORDER + 1);
}

double moments_find_span(const struct profile *profiles, size_t count, double declared_span,
                         double max_span)
{
    struct moments moments = {.count = count};
    const struct range support = find_support(profiles, count);
    for (size_t i = 0; i < count; i++) {
        const struct profile profile = subtract_baseline(&profiles[i], support);
        measure_moments(&profile, &moments, i);
    }
    const double *masses = moments.values[0];
    if (!(sqrt(fmax(compute_variance(masses, count), 0)) <
          MAX_MASS_VARIATION * compute_mean(masses, count)))
        return 0;

    const int step_count = (int)((max_span - MIN_SPAN) / SPAN_STEP);
    int best_step = 0;
    double best = INFINITY;
    for (int step = 0; step <= step_count; step++) {
        const double candidate = compute_log_residual(&moments, MIN_SPAN + step * SPAN_STEP);
        if (candidate < best) {
            best = candidate;
            best_step = step;
        }
    }
    /* A minimum at either limit fits a trend, such as that of a deforming sample. */
    const double span = MIN_SPAN + best_step * SPAN_STEP;
    bool is_significant =
        best_step > 0 && best_step < step_count &&
        compute_log_residual(&moments, declared_span) - best > log(MIN_MEAN_RATIO);
    for (int order = MIN_ORDER; order <= MAX_ORDER; order++) {
        const double residual = fit_harmonics(&moments, order, span);
        is_significant &=
            residual < MAX_UNEXPLAINED_FRACTION &&
            fit_harmonics(&moments, order, declared_span) > MIN_ORDER_RATIO * residual;
    }
    return is_significant ? span : 0;
}
