#include "center/axis_estimate.h"

#include "base/text.h"

#include <math.h>

constexpr int MIN_LINES_FOR_TILT = 16;

/* In pixels, at the top and bottom rows. */
constexpr double MIN_TILT_DISPLACEMENT = 0.5;
/* A fit at the wrong slope can be confident and show no other slope. A tilted fit replaces such a
 * one only if it multiplies the significance by this factor. */
constexpr double MIN_TILT_GAIN = 1.2;
/* Each score is 0.5 at its limit. */
constexpr double ERROR_LIMIT = 0.25;
constexpr double IN_FOCUS_ERROR_LIMIT = 1;
constexpr double SIGNIFICANCE_LIMIT = 5;
constexpr double RUNNER_UP_LIMIT = 0.75;
constexpr double CONCLUSIVE_CONFIDENCE = 0.9;
constexpr double MISMATCH_LIMIT = 0.25;
/* Added in quadrature to the significance if a slice is sharpest at the same centre. */
constexpr double FOCUS_SIGNIFICANCE = 3;

struct axis_estimate axis_estimate_create_unknown()
{
    return (struct axis_estimate){.fit = {.error = INFINITY, .free_slope.error = INFINITY}};
}

static double compute_score(double ratio)
{
    return isfinite(ratio) ? 1 / (1 + ratio * ratio) : 0;
}

double axis_estimate_get_confidence(const struct axis_estimate *estimate)
{
    const double precision_score = compute_score(
        estimate->fit.error / (estimate->is_in_focus ? IN_FOCUS_ERROR_LIMIT : ERROR_LIMIT));
    const double significance_score =
        compute_score(pow(SIGNIFICANCE_LIMIT / estimate->fit.significance, 2));
    const double uniqueness_score =
        compute_score(pow(estimate->runner_up_ratio / RUNNER_UP_LIMIT, 2));
    return fmin(precision_score, fmin(significance_score, uniqueness_score));
}

void axis_estimate_describe_doubt(const struct axis_estimate *estimate, char *text, size_t size)
{
    if (estimate->fit.significance < SIGNIFICANCE_LIMIT)
        text_format(
            text, size,
            "views half a turn apart are not mirror images (significance %.1f, minimum %g), "
            "as with wrong angles, a changing sample, noise or an axis off the detector",
            estimate->fit.significance, SIGNIFICANCE_LIMIT);
    else if (estimate->runner_up_ratio > RUNNER_UP_LIMIT)
        text_format(text, size, "a second centre has %.0f%% of the best one's significance",
                    100 * estimate->runner_up_ratio);
    else
        text_format(text, size, "noise or coarse angles leave a standard error of %.2f pixels",
                    estimate->fit.error);
}

static bool fits_agree(const struct axis_fit *a, const struct axis_fit *b)
{
    const double distance =
        a->axis.center - b->axis.center + (a->axis.slope - b->axis.slope) * b->row;
    return fabs(distance) < 1 + 3 * fmin(hypot(a->error, b->error), 2);
}

/* The two sides of a tube's wall move alike, so they mirror each other in the moving component. The
 * static component distinguishes such a candidate from the axis, if it matches far better at
 * another one. */
static void discount_mismatches(struct axis_fit *fits, const double *mismatches, size_t count)
{
    double min_mismatch = INFINITY;
    for (size_t i = 0; i < count; i++)
        if (fits[i].significance > SIGNIFICANCE_LIMIT)
            min_mismatch = fmin(min_mismatch, mismatches[i]);
    for (size_t i = 0; i < count; i++)
        if (mismatches[i] > fmax(MISMATCH_LIMIT, 3 * min_mismatch))
            fits[i].significance /= 3;
}

/* Fits each candidate, unless the first exceeds CONCLUSIVE_CONFIDENCE. */
static bool select_candidate(struct axis_estimate *estimate, const struct image_pairs *pairs,
                             const struct center_candidates *candidates, double slope,
                             bool is_slope_free, struct error *error)
{
    struct axis_fit fits[MAX_CANDIDATES];
    double mismatches[MAX_CANDIDATES];
    for (size_t i = 0; i < candidates->count; i++) {
        const struct axis_line start = {candidates->centers[i], slope};
        if (!fit_axis(pairs, start, is_slope_free, &fits[i], error))
            return false;
        mismatches[i] = pairs->static_component
                            ? pairs_compute_mismatch(pairs->static_component, fits[i].axis)
                            : 0;
        *estimate =
            (struct axis_estimate){.fit = fits[i], .runner_up_ratio = candidates->runner_up_ratio};
        if (i == 0 && axis_estimate_get_confidence(estimate) > CONCLUSIVE_CONFIDENCE &&
            mismatches[i] < MISMATCH_LIMIT)
            return true;
    }
    discount_mismatches(fits, mismatches, candidates->count);
    *estimate = axis_estimate_create_unknown();
    for (size_t i = 0; i < candidates->count; i++)
        if (fits[i].significance > estimate->fit.significance)
            estimate->fit = fits[i];
    for (size_t i = 0; i < candidates->count; i++)
        if (!fits_agree(&fits[i], &estimate->fit))
            estimate->runner_up_ratio =
                fmax(estimate->runner_up_ratio, fits[i].significance / estimate->fit.significance);
    /* In a half turn, the overlap is wide enough for the first comparison to count as well. */
    if (!pairs->static_component && candidates->count > 0 && fits_agree(&fits[0], &estimate->fit))
        estimate->runner_up_ratio =
            fmin(estimate->runner_up_ratio,
                 sqrt(estimate->runner_up_ratio * candidates->runner_up_ratio));
    return true;
}

static bool estimate_at_slope(struct axis_estimate *estimate, const struct image_pairs *pairs,
                              double slope, bool is_slope_free, struct error *error)
{
    struct center_candidates candidates;
    return match_centers(pairs, slope, &candidates, error) &&
           select_candidate(estimate, pairs, &candidates, slope, is_slope_free, error);
}

static bool estimate_at_any_slope(struct axis_estimate *estimate, const struct image_pairs *pairs,
                                  struct error *error)
{
    struct axis_fit coarse_fit;
    return match_axis(pairs, &coarse_fit.axis, error) &&
           fit_axis(pairs, coarse_fit.axis, true, &coarse_fit, error) &&
           estimate_at_slope(estimate, pairs, coarse_fit.axis.slope, true, error);
}

static bool has_other_slope(const struct axis_fit *fit, const struct image_pairs *pairs,
                            double slope, double sigmas)
{
    const double difference = fabs(fit->free_slope.value - slope);
    return difference * pairs->middle_row > MIN_TILT_DISPLACEMENT &&
           difference > sigmas * fit->free_slope.error;
}

bool axis_estimate_compute(struct axis_estimate *estimate, const struct image_pairs *pairs,
                           double tilt, bool is_tilt_unknown, struct error *error)
{
    const double slope = tan(tilt * M_PI / 180);
    if (!estimate_at_slope(estimate, pairs, slope, false, error))
        return false;
    const bool is_suspect = axis_estimate_get_confidence(estimate) < MIN_CONFIDENCE ||
                            has_other_slope(&estimate->fit, pairs, slope, 2);
    if (!(is_suspect || is_tilt_unknown) || pairs->images.line_count < MIN_LINES_FOR_TILT)
        return true;
    struct axis_estimate tilted;
    if (!estimate_at_any_slope(&tilted, pairs, error))
        return false;
    struct axis_fit *fit = &tilted.fit;
    const bool is_preferred =
        is_suspect || fit->significance > MIN_TILT_GAIN * estimate->fit.significance;
    if (is_preferred && axis_estimate_get_confidence(&tilted) >= MIN_CONFIDENCE &&
        has_other_slope(fit, pairs, slope, 5)) {
        fit->axis =
            (struct axis_line){fit->axis.center + (fit->axis.slope - slope) * fit->row, slope};
        *estimate = tilted;
        estimate->has_tilt_mismatch = true;
    }
    return true;
}

void axis_estimate_merge(struct axis_estimate *estimate, struct estimate other)
{
    if (!isfinite(other.error))
        return;
    struct axis_fit *fit = &estimate->fit;
    const double difference = other.value - (fit->axis.center + fit->axis.slope * fit->row);
    const double weight = pow(fit->error / hypot(fit->error, other.error), 2);
    fit->axis.center += weight * difference;
    /* The two estimates share their noise, so agreement does not reduce the error; disagreement
     * increases it. */
    fit->error =
        fmax(fmin(fit->error, other.error), sqrt(weight * (1 - weight)) * fabs(difference));
    if (other.error < ERROR_LIMIT && fabs(difference) < 2 * ERROR_LIMIT)
        fit->significance = hypot(fit->significance, FOCUS_SIGNIFICANCE);
}
