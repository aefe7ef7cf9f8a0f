#include "input/signal_check.h"

#include "base/order.h"
#include "input/frame_validation.h"

#include <math.h>
#include <stdlib.h>

constexpr int MAX_SAMPLED_FRAMES = 8;
constexpr int MAX_SAMPLED_COLUMNS = 256;

/* Of the pixels: those that are saturated in the flats, and of these, those behind the sample. */
constexpr double MAX_SATURATED_FRACTION = 0.5;
constexpr double MAX_AFFECTED_FRACTION = 0.05;
/* A projection's pixel below this fraction of the saturation level is behind the sample. */
constexpr double MAX_SAMPLE_TRANSMISSION = 0.95;
/* The fraction of the unsaturated pixels that differ between two flats with noise. */
constexpr double MIN_NOISY_FRACTION = 0.8;

/* The limit of a transmission or an attenuation, and the least ratio of the flats to that. */
constexpr double MAX_NORMALISED_VALUE = 10;
constexpr double MIN_FLAT_RATIO = 50;
constexpr double UPPER_QUANTILE = 0.99;

/* [frame][pixel]; a value that is not finite is stored as 0. */
struct pixel_sample {
    size_t frame_count, pixel_count;
    double *values;
};

static size_t get_value_count(const struct pixel_sample *sample)
{
    return sample->frame_count * sample->pixel_count;
}

/* Free sample->values whatever it returns. */
static bool read_sample(const struct frame_source *source, enum stack_kind stack,
                        struct pixel_sample *sample, struct error *error)
{
    const struct scan *scan = source->scan;
    const struct dtype dtype = scan->stacks[stack].dtype;
    struct range rows[MAX_PROBE_ROWS];
    const size_t row_count = frame_validation_get_probe_rows(scan, rows);
    const size_t column_count = size_min(scan->column_count, MAX_SAMPLED_COLUMNS);
    const size_t frame_count = size_min(scan->stacks[stack].frame_count, MAX_SAMPLED_FRAMES);
    size_t frames[MAX_SAMPLED_FRAMES];
    for (size_t i = 0; i < frame_count; i++)
        frames[i] = i * scan->stacks[stack].frame_count / frame_count;
    *sample = (struct pixel_sample){frame_count, row_count * column_count, nullptr};
    sample->values = allocate_array(get_value_count(sample), sizeof(double), error);
    char *pixels = allocate_array(frame_count, scan_get_row_bytes(scan, stack), error);
    bool ok = sample->values && pixels;
    for (size_t row = 0; ok && row < row_count; row++) {
        const struct frame_region region = {stack, index_list_from_array(frames, frame_count),
                                            rows[row]};
        ok = frame_source_read(source, &region, pixels, error);
        for (size_t frame = 0; ok && frame < frame_count; frame++)
            for (size_t i = 0; i < column_count; i++) {
                const size_t index =
                    frame * scan->column_count + i * scan->column_count / column_count;
                const double value = dtype_decode(dtype, pixels + index * dtype.bytes);
                sample->values[frame * sample->pixel_count + row * column_count + i] =
                    isfinite(value) ? value : 0;
            }
    }
    free(pixels);
    return ok;
}

static double find_maximum(const struct pixel_sample *sample)
{
    double maximum = -INFINITY;
    for (size_t i = 0; i < get_value_count(sample); i++)
        maximum = fmax(maximum, sample->values[i]);
    return maximum;
}

/* The largest output of a converter of 8 to 32 bits, or of a shorter one left-aligned in 16. */
static bool is_full_scale(double value)
{
    for (int bit_count = 8; bit_count <= 32; bit_count += 2)
        if (value == ldexp(1, bit_count) - 1 ||
            (bit_count < 16 && value == ldexp(1, 16) - ldexp(1, 16 - bit_count)))
            return true;
    return false;
}

/* Whether many pixels stay at `level` from the first flat to the last while the others vary. */
static bool is_clipping_level(const struct pixel_sample *flats, double level)
{
    const double *first = flats->values;
    const double *last = first + get_value_count(flats) - flats->pixel_count;
    double constant_count = 0, unsaturated_count = 0, noisy_count = 0;
    for (size_t i = 0; i < flats->pixel_count; i++) {
        const bool is_unsaturated = first[i] < level && last[i] < level;
        constant_count += first[i] == level && last[i] == level;
        unsaturated_count += is_unsaturated;
        noisy_count += is_unsaturated && first[i] != last[i];
    }
    return fmin(constant_count, noisy_count) > MAX_AFFECTED_FRACTION * (double)flats->pixel_count &&
           noisy_count > MIN_NOISY_FRACTION * unsaturated_count;
}

/* Saturation beside the sample is harmless: the projections saturate too, and read as air. */
static bool check_saturation(const struct pixel_sample *flats,
                             const struct pixel_sample *projections, struct error *error)
{
    const double level = find_maximum(flats), projection_maximum = find_maximum(projections);
    if (projection_maximum > level || !(is_full_scale(level) || is_clipping_level(flats, level)))
        return true;
    double saturated_count = 0, affected_count = 0;
    for (size_t i = 0; i < get_value_count(flats); i++) {
        if (flats->values[i] < level)
            continue;
        saturated_count++;
        for (size_t j = i % flats->pixel_count; j < get_value_count(projections);
             j += flats->pixel_count)
            affected_count += projections->values[j] < MAX_SAMPLE_TRANSMISSION * level;
    }
    const double value_count = (double)get_value_count(flats);
    /* Constant flats that no projection reaches may be a placeholder for missing ones. */
    if (saturated_count == value_count && projection_maximum < level)
        return true;
    affected_count /= (double)projections->frame_count;
    return (saturated_count <= MAX_SATURATED_FRACTION * value_count &&
            affected_count <= MAX_AFFECTED_FRACTION * value_count) ||
           fail(error, STATUS_INVALID,
                "the flats are saturated: %.0f%% of their probed pixels are at %.10g counts, so "
                "the attenuation would be too low. Name unsaturated flats with input.flats (and "
                "input.flat_exposure), or add saturation to input.tolerate",
                100 * saturated_count / value_count, level);
}

/* Sorts both samples. */
static bool check_not_normalised(const struct scan *scan, struct pixel_sample *flats,
                                 struct pixel_sample *projections, struct error *error)
{
    const size_t count = get_value_count(projections);
    size_t fractional_count = 0;
    for (size_t i = 0; i < count; i++)
        fractional_count += projections->values[i] != round(projections->values[i]);
    if (fractional_count <= count / 10)
        return true;
    const double upper = compute_quantile(projections->values, count, UPPER_QUANTILE);
    const double flat = compute_quantile(flats->values, get_value_count(flats), 0.5);
    return upper > MAX_NORMALISED_VALUE ||
           flat / scan->flat_exposure < MIN_FLAT_RATIO * fmax(upper, 1) ||
           fail(error, STATUS_INVALID,
                "the projections are already normalised: their values reach %.3g, against %.5g "
                "counts in the flats. Set input.signal to transmission or attenuation; if they "
                "are counts, add inconsistent_views to input.tolerate",
                upper, flat);
}

bool signal_check_run(const struct frame_source *source, const struct job_input *input,
                      struct error *error)
{
    if (input->signal != SIGNAL_COUNTS || source->scan->stacks[STACK_FLATS].frame_count == 0)
        return true;
    struct pixel_sample flats = {}, projections = {};
    const bool ok =
        read_sample(source, STACK_FLATS, &flats, error) &&
        read_sample(source, STACK_PROJECTIONS, &projections, error) &&
        (input->tolerate & TOLERATE_SATURATION || check_saturation(&flats, &projections, error)) &&
        (input->tolerate & TOLERATE_INCONSISTENT_VIEWS ||
         check_not_normalised(source->scan, &flats, &projections, error));
    free(flats.values);
    free(projections.values);
    return ok;
}
