#include "center/recorded_shifts.h"

#include "center/series.h"
#include "scan/angles.h"
#include "scan/optics.h"

#include <math.h>
#include <stdlib.h>

/* In pixels. */
constexpr double MIN_DEVIATION = 0.1;
constexpr double MIN_VISIBLE_RMS = 0.03;
constexpr double MIN_MISSCALED_RMS = 0.5;
/* The measured shifts must be this close to 1 or -1 times the recorded ones, and that factor this
 * many standard errors from 0. */
constexpr double MAX_SCALE_ERROR = 0.25;
constexpr double MIN_SIGNIFICANCE = 5;
constexpr double MIN_CORRELATION = 0.7;
constexpr double MIN_MISSCALED_CORRELATION = 0.95;
/* A helical scan travels at least this many rows and this fraction of the detector's height, and
 * deviates from a line by at most this fraction of its travel. */
constexpr double MIN_HELICAL_ROWS = 4;
constexpr double MIN_HELICAL_HEIGHT = 0.05;
constexpr double MAX_HELICAL_DEVIATION = 0.02;
/* The fraction of the recorded travel below which the measured one contradicts it. */
constexpr double MIN_MEASURED_TRAVEL = 0.2;

/* Of y on x, through the origin. */
struct regression {
    double xx, xy, yy, count;
};

static void add_sample(struct regression *regression, double x, double y)
{
    regression->xx += x * x;
    regression->xy += x * y;
    regression->yy += y * y;
    regression->count++;
}

static double get_correlation(const struct regression *regression)
{
    const double product = regression->xx * regression->yy;
    return product > 0 ? fabs(regression->xy) / sqrt(product) : 0;
}

static double compute_mean(const double *values, size_t count)
{
    double mean = 0;
    for (size_t i = 0; i < count; i++)
        mean += values[i] / (double)count;
    return mean;
}

/* False too if the pixel size is unknown, or the translation is too large to be real. */
static bool is_significant(const struct scan *scan, const struct job *job,
                           enum shift_direction direction)
{
    const size_t count = scan_get_projection_count(scan);
    const double *values = scan->translations[direction], mean = compute_mean(values, count);
    const double pixel_size = optics_resolve(scan, job).pixel_size.value;
    double variance = 0;
    for (size_t i = 0; i < count; i++)
        variance += pow(values[i] - mean, 2) / (double)count;
    const double limit = direction == SHIFT_HORIZONTAL ? (double)scan->column_count : SCAN_MAX_ROWS;
    return sqrt(variance) > MIN_DEVIATION * pixel_size && sqrt(variance) < limit * pixel_size;
}

bool recorded_shifts_are_significant(const struct scan *scan, const struct job *job)
{
    return is_significant(scan, job, SHIFT_HORIZONTAL) || is_significant(scan, job, SHIFT_VERTICAL);
}

/* In pixels, from the motor's zero if it passes that, and else from its mean position. */
static void convert_to_pixels(const double *translations, size_t count, double pixel_size,
                              double *shifts)
{
    double minimum = INFINITY, maximum = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        minimum = fmin(minimum, translations[i]);
        maximum = fmax(maximum, translations[i]);
    }
    const double origin = minimum <= 0 && maximum >= 0 ? 0 : compute_mean(translations, count);
    for (size_t i = 0; i < count; i++)
        shifts[i] = (translations[i] - origin) / pixel_size;
}

/* The rows that the sample travels, if it does so steadily and too far for a drift; else 0. */
static double get_helical_travel(const struct scan *scan, const double *shifts)
{
    const size_t count = scan_get_projection_count(scan);
    const double mean = compute_mean(shifts, count);
    const double *times = scan->frame_times[STACK_PROJECTIONS];
    const double mean_time = compute_mean(times, count);
    struct regression line = {};
    for (size_t i = 0; i < count; i++)
        add_sample(&line, times[i] - mean_time, shifts[i] - mean);
    const double travel = fabs(line.xy / line.xx) * (times[count - 1] - times[0]);
    const double deviation = sqrt(fmax(line.yy - line.xy * line.xy / line.xx, 0) / line.count);
    return travel > fmax(MIN_HELICAL_ROWS, MIN_HELICAL_HEIGHT * (double)scan->row_count) &&
                   deviation < MAX_HELICAL_DEVIATION * travel
               ? travel
               : 0;
}

static bool check_not_helical(const struct scan *scan, const struct shift_estimate *estimate,
                              double travel, struct error *error)
{
    const struct direction_estimate *measured = &estimate->directions[SHIFT_VERTICAL];
    const double turn_count = fmax(angles_get_span(scan->angles, estimate->count) / (2 * M_PI), 1);
    const double limit = MIN_MEASURED_TRAVEL * travel / turn_count;
    const bool is_static = isfinite(measured->error) && fabs(measured->travel) < limit &&
                           series_get_rms(measured->values, estimate->count) < MIN_MISSCALED_RMS;
    return is_static ||
           fail(error, STATUS_INVALID,
                "the file records a steady vertical travel of %.1f rows: this is a helical scan, "
                "which is not supported; if the sample did not travel, set geometry.shifts: none",
                travel);
}

/* Compares what the estimate can show: with its slow drift all but a sinusoid, and else the second
 * differences. `work` has an element for each projection. */
static struct regression compare_with_estimate(const struct shift_estimate *estimate,
                                               enum shift_direction direction,
                                               const double *recorded, double *work)
{
    const struct direction_estimate *measured = &estimate->directions[direction];
    const double *values = measured->values;
    struct regression regression = {};
    for (size_t i = 0; i < estimate->count; i++)
        work[i] = recorded[estimate->projections[i]];
    series_subtract_fit(work, direction == SHIFT_HORIZONTAL ? estimate->angles : nullptr,
                        estimate->count);
    for (size_t i = 1; i + 1 < estimate->count; i++)
        if (measured->has_slow_drift)
            add_sample(&regression, work[i], values[i]);
        else
            add_sample(&regression, (work[i - 1] - 2 * work[i] + work[i + 1]) / sqrt(6),
                       (values[i - 1] - 2 * values[i] + values[i + 1]) / sqrt(6));
    return regression;
}

/* Sets `sign` to 1 or -1 if the data confirm the translation, and else to 0. */
static bool find_sign(const struct regression *regression, const char *name, double *sign,
                      struct error *error)
{
    const double correlation = get_correlation(regression);
    *sign = 0;
    if (correlation < MIN_CORRELATION ||
        sqrt(regression->xx / regression->count) < MIN_VISIBLE_RMS ||
        correlation * correlation * regression->count <
            MIN_SIGNIFICANCE * MIN_SIGNIFICANCE * (1 - correlation * correlation))
        return true;
    const double scale = regression->xy / regression->xx;
    if (fabs(fabs(scale) - 1) < MAX_SCALE_ERROR)
        *sign = copysign(1, scale);
    return *sign != 0 || correlation < MIN_MISSCALED_CORRELATION ||
           sqrt(regression->yy / regression->count) < MIN_MISSCALED_RMS ||
           fail(error, STATUS_INVALID,
                "the sample's %s shifts are %.3g times the translations that the file records; "
                "correct geometry.pixel_size, or set geometry.shifts to auto or none",
                name, fabs(scale));
}

static bool apply_direction(const struct context *context, const struct scan *scan,
                            const struct shift_estimate *estimate, enum shift_direction direction,
                            const double *recorded, double *work, struct shifts *shifts,
                            struct error *error)
{
    const char *name = shift_direction_get_name(direction);
    const double travel = direction == SHIFT_VERTICAL ? get_helical_travel(scan, recorded) : 0;
    const struct regression regression = compare_with_estimate(estimate, direction, recorded, work);
    double sign = 0;
    if (travel > 0 ? !check_not_helical(scan, estimate, travel, error)
                   : !find_sign(&regression, name, &sign, error))
        return false;
    for (size_t i = 0; i < estimate->count; i++)
        shifts->values[direction][scan->file_indices[STACK_PROJECTIONS][i]] = sign * recorded[i];
    log_info(context, "The file's %s translations of %.2f pixels RMS are %s.", name,
             series_get_rms(recorded, estimate->count),
             sign > 0   ? "applied"
             : sign < 0 ? "applied, with the opposite sign"
                        : "not applied: the projections do not confirm them");
    return true;
}

bool recorded_shifts_apply(const struct context *context, const struct frame_source *source,
                           const struct job *job, struct shifts *shifts, struct error *error)
{
    const struct scan *scan = source->scan;
    const size_t count = scan_get_projection_count(scan);
    double *recorded = allocate_array(count, (SHIFT_DIRECTIONS + 1) * sizeof *recorded, error);
    if (!recorded)
        return false;
    double max_step = 0;
    for (enum shift_direction direction = 0; direction < SHIFT_DIRECTIONS; direction++) {
        double *values = recorded + direction * count;
        if (is_significant(scan, job, direction))
            convert_to_pixels(scan->translations[direction], count,
                              optics_resolve(scan, job).pixel_size.value, values);
        for (size_t i = 1; i < count; i++)
            max_step = fmax(max_step, fabs(values[i] - values[i - 1]));
    }
    struct shift_estimate estimate;
    bool ok = shift_estimate_compute(&estimate, context, source, job, max_step, error);
    for (enum shift_direction direction = 0; ok && direction < SHIFT_DIRECTIONS; direction++)
        ok = !is_significant(scan, job, direction) ||
             apply_direction(context, scan, &estimate, direction, recorded + direction * count,
                             recorded + SHIFT_DIRECTIONS * count, shifts, error);
    shift_estimate_release(&estimate);
    free(recorded);
    return ok;
}
