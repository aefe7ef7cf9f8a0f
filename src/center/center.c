#include "center/center.h"

#include "base/text.h"
#include "center/autofocus.h"
#include "center/axis_estimate.h"
#include "center/displacement.h"
#include "input/frame_validation.h"

#include <math.h>
#include <stdlib.h>

constexpr int MAX_LINES = 256;
constexpr int MIN_VIEWS = 32;
constexpr int MAX_PAIRED_LINES = 2048;
constexpr int MAX_SEAMS = 256;
constexpr int MIN_COLUMNS = 18;
constexpr int MIN_PROJECTIONS = 8;
constexpr int MIN_ROWS_FOR_TILT = 32;
constexpr int FOCUS_ROWS = 4;
constexpr int AUTOFOCUS_ROWS = 16;
constexpr int MAX_AUTOFOCUS_VIEWS = 1024;

constexpr size_t MAX_SAMPLED_PIXELS = (size_t)128 << 20;
constexpr double DEGREES_PER_RADIAN = 180 / M_PI;
/* Relative to the detector's width. Allows for a sample that is somewhat wider. */
constexpr double DEFAULT_RADIUS = 0.7;
/* In pixels: the errors above which the search uses the sample's measured radius, then a slice's
 * sharpness, and at which it gives up. */
constexpr double MEASURED_RADIUS_ERROR = 0.04;
constexpr double FOCUS_ERROR = 0.1;
constexpr double MAX_REFINABLE_ERROR = 1.5;
/* Beam drift and detector defects reach this attenuation, so a fainter sample's significance is
 * reduced, and is 0 without motion. */
constexpr double FAINT_ATTENUATION = 0.1;
constexpr double FAINT_SIGNIFICANCE_FACTOR = 0.7;
constexpr double MIN_MOTION = 1e-4;
/* Radians. Across a wider gap, neither the seam nor the sharpness locates the axis well. */
constexpr double MAX_SEAM_GAP = 0.1;
/* Of a maximum of sharpness at the centre that the seam gives. */
constexpr double CONFIRMING_SIGNIFICANCE = 3;
/* The standard error that a found tilt may leave at the detector's corners, in pixels. */
constexpr double MAX_CORNER_ERROR = 0.5;

struct analysis {
    struct center_search search;
    bool is_center_automatic, is_tilt_automatic;
    double tilt;          /* degrees; if automatic, 0 until adopt_tilt */
    bool is_tilt_unknown; /* until adopt_tilt, if it is searched for */
    struct seam_list seams;
    struct image_stack views;
    float *gains;
    struct sample_stats stats;
    double
        seam_gap; /* radians from the first view to the nearest opposite one; 0 for a full turn */
    double *displacements; /* nullptr, or search.shifts if the search measured them */
};

/* The moving component is free of detector artefacts. The static component is the fallback, for a
 * round sample on the axis, and needs twice the significance. */
static bool estimate_full_turn(const struct analysis *analysis, struct image_pairs *pairs,
                               struct axis_estimate *estimate, struct error *error)
{
    struct image_pairs mean = {};
    bool ok =
        pairs_split_mean(pairs, &mean, error) &&
        axis_estimate_compute(estimate, pairs, analysis->tilt, analysis->is_tilt_unknown, error);
    if (ok && axis_estimate_get_confidence(estimate) < MIN_CONFIDENCE) {
        ok = axis_estimate_compute(estimate, &mean, analysis->tilt, analysis->is_tilt_unknown,
                                   error);
        estimate->fit.significance /= 2;
    }
    free(mean.images.values);
    return ok;
}

static bool compare_sides(const struct analysis *analysis, double radius,
                          struct axis_estimate *estimate, struct error *error)
{
    struct image_pairs pairs;
    *estimate = axis_estimate_create_unknown();
    const bool ok =
        pairs_create(&pairs, &analysis->search, &analysis->seams, &analysis->views, analysis->gains,
                     radius, error) &&
        (analysis->seams.count > 1 ? estimate_full_turn(analysis, &pairs, estimate, error)
                                   : axis_estimate_compute(estimate, &pairs, analysis->tilt,
                                                           analysis->is_tilt_unknown, error));
    estimate->fit.axis.center -= pairs.common_shift;
    if (analysis->stats.attenuation < FAINT_ATTENUATION)
        estimate->fit.significance *=
            analysis->stats.motion > MIN_MOTION ? FAINT_SIGNIFICANCE_FACTOR : 0;
    free(pairs.images.values);
    return ok;
}

/* A few rows from the lines of highest gain, near fit->row. */
static struct range select_focus_rows(const struct analysis *analysis, const struct axis_fit *fit,
                                      size_t max_count)
{
    const struct image_stack *views = &analysis->views;
    const size_t row_count = analysis->search.scan->row_count,
                 count = size_min(max_count, row_count);
    const double target_row = fit->row + ((double)row_count - 1) / 2;
    double best_row = 0, best_score = -1;
    for (size_t line = 0; line < views->line_count; line++) {
        const double row = image_stack_get_row(views, (double)line);
        const double score = analysis->gains[line] / ((double)row_count + fabs(row - target_row));
        if (score > best_score) {
            best_score = score;
            best_row = row;
        }
    }
    const size_t first = (size_t)fmax(best_row + 1 - (double)count / 2, 0);
    return (struct range){size_min(first, row_count - count), size_min(first + count, row_count)};
}

static bool refine_by_sharpness(const struct analysis *analysis, double radius,
                                struct axis_estimate *estimate, struct error *error)
{
    const struct scan *scan = analysis->search.scan;
    const struct axis_fit *fit = &estimate->fit;
    const struct range rows = select_focus_rows(analysis, fit, FOCUS_ROWS);
    const double height = ((double)(rows.first + rows.end) - (double)scan->row_count) / 2;
    const double column = fit->axis.center + fit->axis.slope * height;
    const double focus_radius = fmin(radius, fmin(column, (double)scan->column_count - 1 - column));
    struct focus_sinogram sinogram;
    struct focus_result result;
    const bool ok =
        focus_sinogram_read(&sinogram, &analysis->search, rows, SIZE_MAX, error) &&
        focus_measure(&sinogram, (struct focus_request){column, 0.5, focus_radius, INFINITY, 1},
                      &result, error);
    focus_sinogram_destroy(&sinogram);
    if (!ok)
        return false;
    struct estimate sharpest = result.sharpest;
    sharpest.value += fit->axis.slope * (fit->row - height);
    axis_estimate_merge(estimate, sharpest);
    return true;
}

static double get_motion_radius(const struct sample_stats *stats, double center)
{
    const double left = center - (double)stats->columns.first;
    const double right = (double)stats->columns.end - center;
    /* Few reference views show a feature at its maximum distance. */
    return stats->columns.end > 0 ? 1.2 * fmax(left, right) + 3 : INFINITY;
}

/* Features far outside the field of view cross it fast. A larger radius costs precision, so its
 * result is used only if it is no worse, or shows that the first estimate is biased. */
static bool retry_with_wide_radius(const struct analysis *analysis, double radius,
                                   struct axis_estimate *estimate, struct error *error)
{
    struct axis_estimate wide;
    if (!compare_sides(analysis, radius, &wide, error))
        return false;
    const double difference = fabs(wide.fit.axis.center - estimate->fit.axis.center);
    const bool is_biased = difference > 3 * wide.fit.error && difference < MAX_REFINABLE_ERROR;
    if (is_biased ||
        (axis_estimate_get_confidence(&wide) > axis_estimate_get_confidence(estimate) &&
         wide.fit.error < estimate->fit.error)) {
        wide.fit.significance =
            fmax(wide.fit.significance, is_biased ? estimate->fit.significance : 0);
        *estimate = wide;
    }
    return true;
}

/* A half turn has only one seam, which may be inconclusive. */
static bool refine_half_turn(const struct analysis *analysis, struct axis_estimate *estimate,
                             struct error *error)
{
    const double default_radius = DEFAULT_RADIUS * (double)analysis->views.column_count;
    const double radius = get_motion_radius(&analysis->stats, estimate->fit.axis.center);
    if (estimate->fit.error < MEASURED_RADIUS_ERROR &&
        axis_estimate_get_confidence(estimate) >= MIN_CONFIDENCE)
        return true;
    if (radius < 0.8 * default_radius && !compare_sides(analysis, radius, estimate, error))
        return false;
    if (isinf(radius) && !retry_with_wide_radius(analysis, 2 * default_radius, estimate, error))
        return false;
    const bool is_inconclusive = estimate->fit.error > FOCUS_ERROR ||
                                 axis_estimate_get_confidence(estimate) < MIN_CONFIDENCE;
    return !is_inconclusive || !(estimate->fit.error < MAX_REFINABLE_ERROR) ||
           refine_by_sharpness(analysis, radius, estimate, error);
}

static float get_row_gain(const struct analysis *analysis, size_t row)
{
    const struct image_stack *views = &analysis->views;
    const size_t line = (row - size_min(row, views->first_row)) / views->rows_per_line;
    return analysis->gains[size_min(line, views->line_count - 1)];
}

/* A seam gives the axis's position in the first and the last views. If those are displaced from the
 * others, compares them again with the displacement undone. The probe rows are already decoded. */
static bool correct_displaced_views(struct analysis *analysis, double radius,
                                    struct axis_estimate *estimate, struct error *error)
{
    if (analysis->search.shifts)
        return true;
    struct range rows[MAX_PROBE_ROWS];
    const size_t last = frame_validation_get_probe_rows(analysis->search.scan, rows) - 1;
    const bool is_last_better =
        get_row_gain(analysis, rows[last].first) > get_row_gain(analysis, rows[0].first);
    struct focus_sinogram sinogram;
    const bool ok = focus_sinogram_read(&sinogram, &analysis->search,
                                        rows[is_last_better ? last : 0], SIZE_MAX, error) &&
                    displacement_measure(&sinogram, &analysis->displacements, error);
    focus_sinogram_destroy(&sinogram);
    analysis->search.shifts = analysis->displacements;
    return ok && (!analysis->displacements || compare_sides(analysis, radius, estimate, error));
}

/* Accepts an inconclusive estimate if the slice is sharpest there. */
static bool confirm_by_autofocus(const struct analysis *analysis, struct axis_estimate *estimate,
                                 struct error *error)
{
    if (axis_estimate_get_confidence(estimate) >= MIN_CONFIDENCE ||
        !isfinite(estimate->fit.error) || analysis->stats.attenuation < FAINT_ATTENUATION ||
        analysis->seam_gap > MAX_SEAM_GAP)
        return true;
    struct axis_fit *fit = &estimate->fit;
    const struct range rows = select_focus_rows(analysis, fit, AUTOFOCUS_ROWS);
    const double height =
        ((double)(rows.first + rows.end) - (double)analysis->search.scan->row_count) / 2;
    const double column = fit->axis.center + fit->axis.slope * height;
    struct focus_sinogram sinogram;
    struct focus_peak peak = {};
    const bool ok =
        focus_sinogram_read(&sinogram, &analysis->search, rows, MAX_AUTOFOCUS_VIEWS, error) &&
        autofocus_refine(&sinogram, column, &peak, error);
    if (ok && peak.significance >= CONFIRMING_SIGNIFICANCE) {
        peak.center.value += fit->axis.slope * (fit->row - height);
        axis_estimate_merge(estimate, peak.center);
        fit->significance = hypot(fit->significance, peak.significance);
        estimate->runner_up_ratio /= 2;
        estimate->is_in_focus = true;
    }
    focus_sinogram_destroy(&sinogram);
    return ok;
}

static bool prepare_views(struct analysis *analysis, struct error *error)
{
    const struct scan *scan = analysis->search.scan;
    struct seam_list *seams = &analysis->seams;
    struct image_stack shape = {.column_count = scan->column_count,
                                .rows_per_line = divide_up(scan->row_count, MAX_LINES)};
    shape.line_count = scan->row_count / shape.rows_per_line;
    shape.first_row = scan->row_count % shape.rows_per_line / 2;
    const size_t max_views =
        size_max(MAX_SAMPLED_PIXELS / (scan->row_count * scan->column_count), MIN_VIEWS);
    const size_t max_seams = size_min(MAX_PAIRED_LINES / shape.line_count, MAX_SEAMS);
    if (!seam_list_select(seams, scan, max_seams, max_views, error) ||
        !read_views(&analysis->search, &shape, seams->projections, seams->projection_count,
                    &analysis->views, error) ||
        !clean_views(analysis->search.pool, &analysis->views, seams->reference_views,
                     seams->reference_view_count, error))
        return false;
    analysis->seam_gap = seams->count > 1 ? 0 : fabs(seams->items[0].angles[1][0]);
    analysis->gains = compute_line_gains(analysis->search.pool, &analysis->views, error);
    return analysis->gains &&
           sample_stats_measure(analysis->search.pool, &analysis->stats, &analysis->views,
                                analysis->gains, seams->reference_views,
                                seams->reference_view_count, error);
}

/* So that the printed value, given back, gives the same volume. */
static double round_to_steps(double value, double steps_per_unit)
{
    return round(value * steps_per_unit) / steps_per_unit + 0.0;
}

static bool searches_tilt(const struct analysis *analysis)
{
    return analysis->is_tilt_automatic && analysis->search.scan->row_count >= MIN_ROWS_FOR_TILT;
}

/* Applies a tilt that the first comparison shows, if it is precise enough at the corners. */
static void adopt_tilt(struct analysis *analysis, struct axis_estimate *estimate)
{
    const struct scan *scan = analysis->search.scan;
    struct axis_fit *fit = &estimate->fit;
    const double corner_distance =
        hypot((double)scan->row_count, (double)scan->column_count / 2) / 2;
    if (!searches_tilt(analysis) || !estimate->has_tilt_mismatch ||
        axis_estimate_get_confidence(estimate) < MIN_CONFIDENCE ||
        !(fit->free_slope.error * corner_distance < MAX_CORNER_ERROR))
        return;
    analysis->tilt = round_to_steps(atan(fit->free_slope.value) * DEGREES_PER_RADIAN, 10000);
    fit->axis = (struct axis_line){fit->axis.center - fit->free_slope.value * fit->row,
                                   fit->free_slope.value};
    estimate->has_tilt_mismatch = false;
}

static bool analyze_scan(struct analysis *analysis, struct axis_estimate *estimate,
                         struct error *error)
{
    const struct scan *scan = analysis->search.scan;
    *estimate = axis_estimate_create_unknown();
    if (scan->column_count < MIN_COLUMNS || scan_get_projection_count(scan) < MIN_PROJECTIONS)
        return true;
    const double radius = DEFAULT_RADIUS * (double)scan->column_count;
    analysis->is_tilt_unknown = searches_tilt(analysis);
    bool ok = prepare_views(analysis, error) && compare_sides(analysis, radius, estimate, error);
    if (ok)
        adopt_tilt(analysis, estimate);
    analysis->is_tilt_unknown = false;
    if (ok && analysis->is_center_automatic && analysis->seams.count == 1)
        ok = correct_displaced_views(analysis, radius, estimate, error) &&
             refine_half_turn(analysis, estimate, error) &&
             confirm_by_autofocus(analysis, estimate, error);
    free(analysis->displacements);
    free(analysis->gains);
    free(analysis->views.values);
    seam_list_destroy(&analysis->seams);
    return ok;
}

/* Counted from the whole detector's first column, whatever input.columns selects. */
static double get_detector_center(const struct analysis *analysis,
                                  const struct axis_estimate *estimate)
{
    return (double)analysis->search.scan->first_column + estimate->fit.axis.center;
}

static void describe_cause(const struct analysis *analysis, const struct axis_estimate *estimate,
                           char *text, size_t size)
{
    const struct scan *scan = analysis->search.scan;
    if (scan->column_count < MIN_COLUMNS || scan_get_projection_count(scan) < MIN_PROJECTIONS)
        text_format(text, size, "the search needs %d columns and %d projections", MIN_COLUMNS,
                    MIN_PROJECTIONS);
    else if (analysis->seam_gap > MAX_SEAM_GAP)
        text_format(text, size, "the views furthest apart are %.1f degrees short of half a turn",
                    analysis->seam_gap * DEGREES_PER_RADIAN);
    else if (analysis->stats.attenuation < FAINT_ATTENUATION)
        text_format(text, size,
                    "the sample is absent or faint, with an attenuation of at most %.2g",
                    analysis->stats.attenuation);
    else
        axis_estimate_describe_doubt(estimate, text, size);
}

static bool fail_inconclusive(const struct analysis *analysis, const struct axis_estimate *estimate,
                              struct error *error)
{
    char cause[256], guess[64] = "";
    describe_cause(analysis, estimate, cause, sizeof cause);
    if (isfinite(estimate->fit.error))
        text_format(guess, sizeof guess, "; the best guess is %.2f",
                    get_detector_center(analysis, estimate));
    return fail(error, STATUS_INVALID,
                "geometry.center: the data do not show where the axis is: %s%s; compare centres "
                "with `tomolith sweep`, then give one with -c",
                cause, guess);
}

/* A job with a given centre does not need the search, so only cancellation makes it fail. */
static bool find_tilt_only(const struct context *context, struct analysis *analysis,
                           struct error *error)
{
    struct axis_estimate estimate;
    if (analyze_scan(analysis, &estimate, error))
        return true;
    if (context_is_cancelled(context))
        return false;
    log_warning(context, "geometry.tilt: using 0, since the search failed: %s", error->message);
    return true;
}

static bool find_center(const struct context *context, struct analysis *analysis,
                        struct resolved_params *resolved, struct error *error)
{
    struct axis_estimate estimate;
    if (!analyze_scan(analysis, &estimate, error))
        return false;
    if (axis_estimate_get_confidence(&estimate) < MIN_CONFIDENCE)
        return fail_inconclusive(analysis, &estimate, error);
    resolved->center = round_to_steps(get_detector_center(analysis, &estimate), 100);
    resolved->center_confidence = axis_estimate_get_confidence(&estimate);
    if (estimate.has_tilt_mismatch)
        log_warning(
            context,
            "the axis is tilted by about %.3f degrees, so no single centre fits all rows; %s",
            atan(estimate.fit.free_slope.value) * DEGREES_PER_RADIAN,
            analysis->is_tilt_automatic
                ? "that is too uncertain to apply unless geometry.tilt gives it"
                : "try --geometry.tilt auto");
    return true;
}

bool center_find(const struct context *context, const struct frame_source *source,
                 const struct job *job, const double *shifts, struct resolved_params *resolved,
                 struct error *error)
{
    const struct job_geometry *geometry = &job->geometry;
    struct analysis analysis = {.search = {.pool = context->pool,
                                           .scan = source->scan,
                                           .signal = job->input.signal,
                                           .source = source,
                                           .shifts = shifts},
                                .is_center_automatic = geometry->center.state != SETTING_GIVEN,
                                .is_tilt_automatic = geometry->tilt.state == SETTING_AUTO,
                                .tilt = geometry->tilt.state == SETTING_GIVEN ? geometry->tilt.value
                                                                              : 0};
    resolved->center = geometry->center.value;
    resolved->center_confidence = NAN;
    const bool ok = analysis.is_center_automatic
                        ? find_center(context, &analysis, resolved, error)
                        : !searches_tilt(&analysis) || find_tilt_only(context, &analysis, error);
    resolved->tilt = analysis.tilt;
    return ok;
}
