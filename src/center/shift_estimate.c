#include "center/shift_estimate.h"

#include "center/invariants.h"
#include "center/registration.h"
#include "center/series.h"
#include "scan/angles.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

constexpr size_t MAX_ROWS = 48;
constexpr size_t MAX_BINNED_COLUMNS = 640;
constexpr size_t MIN_COLUMNS = 32;
constexpr size_t MIN_PROJECTIONS = 16;
constexpr size_t VIEWS_PER_READ = 128;
constexpr int PROFILE_ITERATION_COUNT = 8;

/* In pixels. */
constexpr double SEARCH_RADIUS = 16;
constexpr double MAX_ERROR = 0.35;
constexpr double MIN_RMS_SHIFT = 0.05;
/* Shifts must exceed their error, and a slow drift its possible bias, by these factors. */
constexpr double MIN_SIGNIFICANCE = 2.5;
constexpr double MIN_DRIFT_SIGNIFICANCE = 1.5;
/* The views' smoothing: a fraction of the largest motion between neighbours, and its lower limit in
 * binned columns. */
constexpr double SIGMA_PER_MOTION = 0.5;
constexpr double MIN_SIGMA = 1.2;

struct estimator {
    struct center_search search;
    struct shift_estimate *estimate;
    struct image_stack views; /* sorted by angle */
    size_t binning;           /* of the columns */
    struct registration registration;
    struct absolute_positions absolute[SHIFT_DIRECTIONS];
    double *corrected; /* for each view: one direction's shifts with their slow drift */
};

struct range shift_estimate_get_rows(const struct scan *scan)
{
    const size_t count = size_min(scan->row_count, MAX_ROWS), first = (scan->row_count - count) / 2;
    return (struct range){first, first + count};
}

/* The order starts after the widest gap in a turn. */
static bool sort_projections(struct shift_estimate *estimate, const struct scan *scan,
                             struct error *error)
{
    const size_t count = estimate->count;
    struct indexed_angle *sorted = allocate_array(count, sizeof *sorted, error);
    if (!sorted)
        return false;
    for (size_t i = 0; i < count; i++)
        sorted[i] = (struct indexed_angle){scan->angles[i], i};
    angles_fold(sorted, count, 2 * M_PI);
    size_t start = 0;
    /* The factor prefers the first angle to rounding errors in a full turn. */
    double max_gap = 1.5 * (sorted[0].angle + 2 * M_PI - sorted[count - 1].angle);
    for (size_t i = 1; i < count; i++)
        if (sorted[i].angle - sorted[i - 1].angle > max_gap) {
            max_gap = sorted[i].angle - sorted[i - 1].angle;
            start = i;
        }
    for (size_t i = 0; i < count; i++) {
        estimate->projections[i] = sorted[(start + i) % count].index;
        estimate->angles[i] =
            sorted[(start + i) % count].angle + (start + i < count ? 0 : 2 * M_PI);
    }
    free(sorted);
    return true;
}

static void bin_view(const struct estimator *estimator, const struct image_stack *batch,
                     size_t batch_index, size_t view)
{
    const size_t binning = estimator->binning;
    for (size_t y = 0; y < batch->line_count; y++) {
        const float *source = image_stack_get_line(batch, batch_index, y);
        float *line = image_stack_get_line(&estimator->views, view, y);
        for (size_t x = 0; x < estimator->views.column_count; x++)
            for (size_t i = 0; i < binning; i++)
                line[x] += source[x * binning + i] / (float)binning;
    }
}

static bool read_binned_views(struct estimator *estimator, struct error *error)
{
    const struct scan *scan = estimator->search.scan;
    const size_t count = estimator->estimate->count;
    const struct range rows = shift_estimate_get_rows(scan);
    const struct image_stack shape = {.line_count = range_get_length(rows),
                                      .column_count = scan->column_count,
                                      .first_row = rows.first,
                                      .rows_per_line = 1};
    struct image_stack binned_shape = shape;
    binned_shape.column_count /= estimator->binning;
    size_t *indices = allocate_array(count, 2 * sizeof *indices, error);
    if (!indices)
        return false;
    size_t *view_by_projection = indices + count;
    for (size_t i = 0; i < count; i++) {
        indices[i] = i;
        view_by_projection[estimator->estimate->projections[i]] = i;
    }
    bool ok = image_stack_create(&estimator->views, &binned_shape, count, error);
    for (size_t first = 0; ok && first < count; first += VIEWS_PER_READ) {
        struct image_stack batch = {};
        ok = read_views(&estimator->search, &shape, indices + first,
                        size_min(VIEWS_PER_READ, count - first), &batch, error);
        for (size_t i = 0; ok && i < batch.count; i++)
            bin_view(estimator, &batch, i, view_by_projection[first + i]);
        free(batch.values);
    }
    ok = ok && clean_views(estimator->search.pool, &estimator->views, indices, count, error);
    free(indices);
    return ok;
}

/* Subtracts the apparent motion from the registered positions. That is the smooth part of their
 * difference from `absolute`, or without it all of their smooth part. */
static bool remove_apparent_motion(const struct estimator *estimator,
                                   enum shift_direction direction, const double *absolute,
                                   double *shifts, struct error *error)
{
    const size_t count = estimator->estimate->count;
    const double *angles = direction == SHIFT_HORIZONTAL ? estimator->estimate->angles : nullptr;
    const double *positions = estimator->registration.positions[direction];
    for (size_t i = 0; i < count; i++)
        shifts[i] = positions[i] - (absolute ? absolute[i] : 0);
    series_subtract_fit(shifts, angles, count);
    if (!series_smooth(shifts, count, error))
        return false;
    for (size_t i = 0; i < count; i++)
        shifts[i] = positions[i] - shifts[i];
    series_subtract_fit(shifts, angles, count);
    return true;
}

/* Fills estimator->corrected, unless the direction's bias is infinite afterwards. */
static bool estimate_with_drift(struct estimator *estimator, enum shift_direction direction,
                                struct error *error)
{
    struct absolute_positions *absolute = &estimator->absolute[direction];
    double *corrected = estimator->corrected;
    if (!isfinite(estimator->absolute[SHIFT_HORIZONTAL].bias)) {
        absolute->bias = INFINITY;
        return true;
    }
    if (direction == SHIFT_HORIZONTAL)
        return remove_apparent_motion(estimator, direction, absolute->values, corrected, error);
    memcpy(corrected, estimator->registration.positions[direction],
           estimator->views.count * sizeof *corrected);
    for (int i = 0; i < PROFILE_ITERATION_COUNT; i++)
        if (!match_mass_profiles(&estimator->views, corrected, absolute, error) ||
            !remove_apparent_motion(estimator, direction, absolute->values, corrected, error))
            return false;
    return true;
}

static bool estimate_direction(struct estimator *estimator, enum shift_direction direction,
                               struct error *error)
{
    struct direction_estimate *result = &estimator->estimate->directions[direction];
    const size_t count = estimator->estimate->count;
    const double scale = direction == SHIFT_HORIZONTAL ? (double)estimator->binning : 1;
    const double *positions = estimator->registration.positions[direction];
    if (!(scale * estimator->registration.errors[direction] < MAX_ERROR))
        return true;
    if (!remove_apparent_motion(estimator, direction, nullptr, result->values, error) ||
        !estimate_with_drift(estimator, direction, error))
        return false;
    const double bias = estimator->absolute[direction].bias;
    double drift_variance = 0;
    for (size_t i = 0; isfinite(bias) && i < count; i++)
        drift_variance += pow(estimator->corrected[i] - result->values[i], 2) / (double)count;
    result->has_slow_drift =
        scale * bias < MIN_RMS_SHIFT || sqrt(drift_variance) > MIN_DRIFT_SIGNIFICANCE * bias;
    for (size_t i = 0; i < count; i++)
        result->values[i] =
            scale * (result->has_slow_drift ? estimator->corrected : result->values)[i];
    result->error = scale * estimator->registration.errors[direction];
    result->travel = scale * (positions[count - 1] - positions[0]);
    return true;
}

static bool run_estimator(struct estimator *estimator, double expected_step, struct error *error)
{
    const struct shift_estimate *estimate = estimator->estimate;
    if (!read_binned_views(estimator, error))
        return false;
    const double radius = fmin(SEARCH_RADIUS + expected_step, SCAN_MAX_COLUMNS);
    int *radii = estimator->registration.search_radii;
    radii[SHIFT_HORIZONTAL] = (int)ceil(radius / (double)estimator->binning);
    radii[SHIFT_VERTICAL] = (int)radius;
    const double angle_step =
        (estimate->angles[estimate->count - 1] - estimate->angles[0]) / (double)estimate->count;
    const double motion = angle_step * (double)estimator->views.column_count / 2;
    return measure_centers_of_mass(&estimator->views, &estimator->absolute[SHIFT_HORIZONTAL],
                                   error) &&
           register_views(estimator->search.pool, &estimator->views,
                          fmax(SIGMA_PER_MOTION * motion, MIN_SIGMA), &estimator->registration,
                          error) &&
           estimate_direction(estimator, SHIFT_HORIZONTAL, error) &&
           estimate_direction(estimator, SHIFT_VERTICAL, error);
}

bool shift_estimate_compute(struct shift_estimate *estimate, const struct context *context,
                            const struct frame_source *source, const struct job *job,
                            double expected_step, struct error *error)
{
    const struct scan *scan = source->scan;
    const size_t count = scan_get_projection_count(scan);
    *estimate = (struct shift_estimate){
        .count = count,
        .projections = allocate_array(count, sizeof(size_t), error),
        .angles = allocate_array(count, (1 + SHIFT_DIRECTIONS) * sizeof(double), error)};
    if (!estimate->projections || !estimate->angles || !sort_projections(estimate, scan, error))
        return false;
    for (size_t i = 0; i < SHIFT_DIRECTIONS; i++)
        estimate->directions[i] = (struct direction_estimate){
            .values = estimate->angles + (1 + i) * count, .error = INFINITY};
    if (count < MIN_PROJECTIONS || scan->column_count < MIN_COLUMNS)
        return true;

    double *work = allocate_array(count, 5 * sizeof *work, error);
    if (!work)
        return false;
    struct estimator estimator = {
        .search = {.pool = context->pool,
                   .scan = scan,
                   .signal = job->input.signal,
                   .source = source},
        .estimate = estimate,
        .binning = divide_up(scan->column_count, MAX_BINNED_COLUMNS),
        .registration.positions = {work, work + count},
        .absolute = {{.values = work + 2 * count}, {.values = work + 3 * count}},
        .corrected = work + 4 * count};
    const bool ok = run_estimator(&estimator, expected_step, error);
    free(estimator.views.values);
    free(work);
    return ok;
}

void shift_estimate_release(struct shift_estimate *estimate)
{
    free(estimate->projections);
    free(estimate->angles);
    *estimate = (struct shift_estimate){};
}

void shift_estimate_apply(const struct shift_estimate *estimate, const struct context *context,
                          const struct scan *scan, struct shifts *shifts)
{
    for (enum shift_direction direction = 0; direction < SHIFT_DIRECTIONS; direction++) {
        const struct direction_estimate *result = &estimate->directions[direction];
        const char *name = shift_direction_get_name(direction);
        const char *scope =
            result->has_slow_drift ? "" : "; the data do not determine a slow drift";
        const double rms = series_get_rms(result->values, estimate->count);
        if (!isfinite(result->error)) {
            log_info(context,
                     "geometry.shifts: the data do not determine the %s shifts (too little "
                     "structure in that direction, or too much noise), which stay 0.",
                     name);
        } else if (rms < fmax(MIN_RMS_SHIFT, MIN_SIGNIFICANCE * result->error)) {
            log_info(context, "geometry.shifts: no significant %s shifts%s.", name, scope);
        } else {
            log_info(context, "geometry.shifts: %s shifts of %.2f pixels RMS (error %.2f)%s.", name,
                     rms, result->error, scope);
            for (size_t i = 0; i < estimate->count; i++)
                shifts->values[direction]
                              [scan->file_indices[STACK_PROJECTIONS][estimate->projections[i]]] =
                    result->values[i];
        }
    }
}
