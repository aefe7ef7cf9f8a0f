/* An offset is the attenuation that the beam's intensity adds to a projection: -log(level). */
#include "center/beam_levels.h"

#include "base/order.h"
#include "center/air.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Under `auto`, a monitor's largest offset must exceed the first, and the frames must confirm one
 * that exceeds the second. */
constexpr double MIN_MONITOR_OFFSET = 0.001;
constexpr double MAX_UNCONFIRMED_MONITOR_OFFSET = 0.15;

/* A projection is too dim below the first fraction of the typical level, and below the second if
 * its open beam has fewer than MIN_OPEN_BEAM_COUNTS. */
constexpr double MIN_LEVEL_FRACTION = 0.02;
constexpr double LOW_LEVEL_FRACTION = 0.2;
constexpr double MIN_OPEN_BEAM_COUNTS = 20;
constexpr double TYPICAL_LEVEL_QUANTILE = 0.9;

/* 0 if one of the frames has no value. */
static double compute_monitor_mean(const struct scan *scan, enum stack_kind stack,
                                   struct range frames)
{
    double mean = 0;
    for (size_t i = frames.first; i < frames.end; i++) {
        if (scan->monitor_values[stack][i] <= 0)
            return 0;
        mean += scan->monitor_values[stack][i] / (double)range_get_length(frames);
    }
    return mean;
}

/* Interpolated like the flats; 0 if they have no values. */
static double compute_flat_monitor(const struct scan *scan, size_t projection)
{
    if (scan->flat_group_count == 0)
        return 0;
    const double position = scan->flat_position[projection];
    const size_t groups[] = {(size_t)position, (size_t)ceil(position)},
                 *ends = scan->flat_group_end;
    double means[2];
    for (size_t i = 0; i < 2; i++)
        means[i] = compute_monitor_mean(
            scan, STACK_FLATS,
            (struct range){groups[i] ? ends[groups[i] - 1] : 0, ends[groups[i]]});
    return means[0] + (position - floor(position)) * (means[1] - means[0]);
}

/* False if the scan has no monitor. Without values for the flats, the reference is the mean. */
static bool compute_monitor_offsets(const struct band_profiles *profiles, double *offsets)
{
    const struct scan *scan = profiles->scan;
    const size_t count = scan_get_projection_count(scan);
    const struct range flats = {0, scan->stacks[STACK_FLATS].frame_count};
    const double mean = compute_monitor_mean(scan, STACK_PROJECTIONS, (struct range){0, count});
    const double flat_mean = compute_monitor_mean(scan, STACK_FLATS, flats);
    if (mean <= 0)
        return false;
    const bool has_flats = flat_mean > 0 && profiles->signal == SIGNAL_COUNTS;
    /* A monitor that integrates over the exposure repeats the factor flat_exposure. */
    const bool is_integrating = has_flats && fabs(log(flat_mean / mean / scan->flat_exposure)) <
                                                 fabs(log(flat_mean / mean));
    for (size_t i = 0; i < count; i++)
        offsets[i] = log((has_flats ? compute_flat_monitor(scan, i) : mean) /
                         scan->monitor_values[STACK_PROJECTIONS][i] /
                         (is_integrating ? scan->flat_exposure : 1));
    return true;
}

static double compute_mean_attenuation(const struct band_profiles *profiles, size_t projection)
{
    double sum = 0;
    size_t count = 0;
    for (size_t row = 0; row < profiles->row_count; row++) {
        const float *values = band_profiles_get_row(profiles, projection, row);
        const struct range bands = profiles->illuminated_bands[row];
        for (size_t i = bands.first; i < bands.end; i++)
            if (isfinite(values[i])) {
                sum += values[i];
                count++;
            }
    }
    return sum / (double)size_max(count, 1);
}

/* Of the projections' mean attenuation. */
struct variation {
    double previous, sum, squared_sum;
    double squared_steps; /* between successive projections */
};

static void add_to_variation(struct variation *variation, size_t index, double value)
{
    variation->sum += value;
    variation->squared_sum += value * value;
    variation->squared_steps += index ? pow(value - variation->previous, 2) : 0;
    variation->previous = value;
}

static double compute_variance(const struct variation *variation, double count)
{
    return variation->squared_sum / count - pow(variation->sum / count, 2);
}

/* Rejects a monitor whose changes are negligible, or are not in the frames. */
static bool is_monitor_significant(const struct band_profiles *profiles, const double *offsets)
{
    constexpr double max_step_ratio = 1.1;
    constexpr double negligible_change = 2e-4;
    const size_t projection_count = scan_get_projection_count(profiles->scan);
    const double count = (double)projection_count;
    struct variation raw = {}, corrected = {};
    double minimum = INFINITY, maximum = -INFINITY;
    for (size_t i = 0; i < projection_count; i++) {
        const double attenuation = compute_mean_attenuation(profiles, i);
        add_to_variation(&raw, i, attenuation);
        add_to_variation(&corrected, i, attenuation - offsets[i]);
        minimum = fmin(minimum, offsets[i]);
        maximum = fmax(maximum, offsets[i]);
    }
    return fmax(-minimum, maximum) > MIN_MONITOR_OFFSET &&
           sqrt(corrected.squared_steps / count) <=
               max_step_ratio * sqrt(raw.squared_steps / count) + negligible_change &&
           (maximum - minimum <= MAX_UNCONFIRMED_MONITOR_OFFSET ||
            compute_variance(&corrected, count) < compute_variance(&raw, count));
}

static void subtract_offsets(struct band_profiles *profiles, const double *offsets)
{
    for (size_t i = 0; i < scan_get_projection_count(profiles->scan); i++) {
        float *values = band_profiles_get_row(profiles, i, 0);
        for (size_t j = 0; j < profiles->row_count * profiles->band_count; j++)
            values[j] -= (float)offsets[i];
    }
}

/* `offsets` receives the sum over the references in use; `air_offsets` is scratch memory. */
static bool select_references(struct band_profiles *profiles, enum normalize_method normalize,
                              double *offsets, double *air_offsets, unsigned *references,
                              struct error *error)
{
    const struct scan *scan = profiles->scan;
    const size_t count = scan_get_projection_count(scan);
    const bool has_monitor = compute_monitor_offsets(profiles, offsets);
    if (normalize == NORMALIZE_MONITOR) {
        *references = BEAM_REFERENCE_MONITOR;
        return has_monitor ||
               fail(error, STATUS_INVALID,
                    "preprocess.normalize is monitor, but the scan has no monitor or ring current "
                    "(such as control/data) with a positive value for each frame and not all "
                    "equal; set preprocess.normalize to auto");
    }
    const bool has_counts = profiles->signal == SIGNAL_COUNTS;
    const bool is_relative =
        normalize == NORMALIZE_AUTO && !(has_counts && scan->flat_group_count > 0);
    enum air_result air;
    if (!air_measure_offsets(profiles, is_relative, air_offsets, &air, error))
        return false;
    if (normalize == NORMALIZE_AIR && air == AIR_NOT_IN_VIEW)
        return fail(error, STATUS_INVALID,
                    "preprocess.normalize is air, but the projections do not all show uniform air "
                    "at an edge of the detector; set preprocess.normalize to auto");
    if (normalize == NORMALIZE_AUTO && has_monitor && has_counts && air != AIR_MATCHES_FLATS &&
        is_monitor_significant(profiles, offsets)) {
        *references = BEAM_REFERENCE_MONITOR;
        subtract_offsets(profiles, offsets);
        if (!air_measure_offsets(profiles, is_relative, air_offsets, &air, error))
            return false;
    } else {
        memset(offsets, 0, count * sizeof *offsets);
    }
    if (air == AIR_DIFFERS_FROM_FLATS) {
        *references |= BEAM_REFERENCE_AIR;
        for (size_t i = 0; i < count; i++)
            offsets[i] += air_offsets[i];
    }
    return true;
}

static bool check_dim_projections(const struct band_profiles *profiles, const double *offsets,
                                  double *scratch, struct error *error)
{
    const struct scan *scan = profiles->scan;
    const size_t count = scan_get_projection_count(scan);
    memcpy(scratch, offsets, count * sizeof *scratch);
    const double typical = exp(-compute_quantile(scratch, count, 1 - TYPICAL_LEVEL_QUANTILE));
    double min_level = MIN_LEVEL_FRACTION * typical;
    if (profiles->signal == SIGNAL_COUNTS &&
        scan->stacks[STACK_PROJECTIONS].dtype.class != DTYPE_FLOAT)
        min_level = fmax(min_level,
                         fmin(LOW_LEVEL_FRACTION * typical,
                              MIN_OPEN_BEAM_COUNTS * scan->flat_exposure / profiles->flat_signal));
    size_t dim_count = 0, first = 0;
    for (size_t i = count; i-- > 0;)
        if (exp(-offsets[i]) < min_level) {
            dim_count++;
            first = i;
        }
    return dim_count == 0 ||
           fail(error, STATUS_INVALID,
                "%zu of the %zu projections are too dim to normalise, the first being number %zu "
                "with %.2g%% of the typical beam intensity. Omit them with input.exclude, or add "
                "dim_frames to input.tolerate to scale them anyway",
                dim_count, count, scan->file_indices[STACK_PROJECTIONS][first],
                100 * exp(-offsets[first]) / typical);
}

bool beam_levels_estimate(struct band_profiles *profiles, const struct job *job, double *levels,
                          unsigned *references, struct error *error)
{
    const struct scan *scan = profiles->scan;
    const size_t count = scan_get_projection_count(scan);
    *references = 0;
    double *offsets = allocate_array(2 * count, sizeof *offsets, error);
    const bool ok = offsets && band_profiles_correct(profiles, error) &&
                    select_references(profiles, job->preprocess.normalize, offsets, offsets + count,
                                      references, error) &&
                    (job->input.tolerate & TOLERATE_DIM_FRAMES ||
                     check_dim_projections(profiles, offsets, offsets + count, error));
    for (size_t i = 0; ok && i < count; i++)
        levels[scan->file_indices[STACK_PROJECTIONS][i]] = exp(-offsets[i]);
    free(offsets);
    return ok;
}
