/* Refines the axis from the phase of the pairs' cross spectrum, within a window that is symmetric
 * about it. Each frequency band is weighted by its inverse variance, which suppresses the bands
 * that noise, stripes, drift or aliasing corrupt. */
#include "center/pairs.h"

#include "center/host_fft.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

constexpr int PART_COUNT = 16;
constexpr int MAX_ITERATIONS = 12;
constexpr int MAX_BANDS = 32;
constexpr int MIN_BAND_BINS = 5;
constexpr int MOMENT_COUNT = 3;

constexpr double BAND_RATIO = 1.6;
constexpr double MAX_FREQUENCY = 2.4;
constexpr double TAPER_FRACTION = 0.15;
constexpr double MIN_TAPER = 3;
constexpr double MIN_HALF_WIDTH = 3;
constexpr double MIN_INNER_RADIUS = 5;
/* The lower bound of a band's standard error, in pixels. */
constexpr double MIN_ERROR = 0.02;
/* Bands with a lower significance may be noise. */
constexpr double NOISE_SIGNIFICANCE = 1.5;
constexpr double NOISE_STRENGTH = 3;
constexpr double MAX_FRINGES = 5;
/* A slope whose error exceeds this many pixels at the outer rows is not applied. */
constexpr double MAX_SLOPE_ERROR = 2;

/* Sums over pairs and lines. The axis's offset is gradient / curvature. Arrays hold the sums times
 * the row to the power of the index. The variances assume independent terms. */
struct bin {
    double curvature[MOMENT_COUNT], gradient[2], gradient_variance[MOMENT_COUNT];
    double complex cross;
    double cross_variance;
};

struct fit_state {
    const struct image_pairs *pairs;
    struct axis_line axis;
    double inner_radius; /* the window is zero within this distance of the axis */
    struct host_fft fft;
    size_t bin_count;
    struct bin *sums; /* [part][bin] */
};

/* Where a line from pairs_read crosses the axis, and how far it holds data on both sides. */
struct crossing {
    double column, row, half_width;
};

static struct crossing get_crossing(const struct image_pairs *pairs, struct axis_line axis,
                                    size_t line)
{
    const struct image_stack *images = &pairs->images;
    const double middle = ((double)images->column_count - 1) / 2, slope = axis.slope;
    const double height = image_stack_get_row(images, (double)line) - pairs->middle_row;
    const double row = (height - (axis.center - middle) * slope) / (1 + slope * slope);
    const double column = axis.center + row * slope;
    const double column_distance = middle - fabs(column - middle) - (double)pairs->margin;
    const double row_distance = pairs->middle_row - fabs(row) + (double)images->rows_per_line;
    return (struct crossing){column, row,
                             fmin(column_distance, fmax(row_distance / fabs(slope), middle / 4))};
}

struct ramp {
    float value, slope;
};

/* Rises smoothly from 0 to 1 with `x`, which changes by `rate` per pixel. */
static struct ramp evaluate_ramp(double x, double rate)
{
    if (x <= 0 || x >= 1)
        return (struct ramp){x >= 1, 0};
    return (struct ramp){(float)(x * x * (3 - 2 * x)), (float)(6 * x * (1 - x) * rate)};
}

static struct ramp evaluate_window(double offset, double half_width, double inner_radius)
{
    const double taper =
        TAPER_FRACTION * half_width > MIN_TAPER ? TAPER_FRACTION * half_width : MIN_TAPER;
    const double distance = fabs(offset), sign = offset < 0 ? -1 : 1;
    if (distance < 2 * inner_radius)
        return evaluate_ramp(distance / inner_radius - 1, sign / inner_radius);
    return evaluate_ramp((half_width - distance) / taper, -sign / taper);
}

/* Takes differences, which flatten the spectrum, and multiplies them by the window and by its
 * slope. A slope that the images share would match at any centre, and is subtracted. */
static void apply_window(float complex *line, float complex *derivative_windowed, size_t count,
                         double first_offset, double half_width, double inner_radius)
{
    float mean_slope = 0, weight_sum = 0;
    for (size_t i = 0; i < count; i++) {
        const struct ramp window =
            evaluate_window(first_offset + (double)i, half_width, inner_radius);
        derivative_windowed[i] = window.value + window.slope * I;
        line[i] = line[i + 1] - line[i];
        mean_slope += window.value * (crealf(line[i]) - cimagf(line[i])) / 2;
        weight_sum += window.value;
    }
    mean_slope /= weight_sum;
    for (size_t i = 0; i < count; i++) {
        const float complex difference = line[i] - (mean_slope - mean_slope * I);
        line[i] = crealf(derivative_windowed[i]) * difference;
        derivative_windowed[i] = cimagf(derivative_windowed[i]) * difference;
    }
}

static double dot_product(double complex a, double complex b)
{
    return creal(a) * creal(b) + cimag(a) * cimag(b);
}

static double squared_magnitude(double complex z)
{
    return dot_product(z, z);
}

struct sides {
    double complex first, second;
};

/* Separates the two images. Mirroring conjugates the second, and negates its differences. */
static struct sides get_sides(const float complex *spectrum, size_t length, size_t bin,
                              double complex phase)
{
    const double complex other = conjf(spectrum[bin ? length - bin : 0]);
    return (struct sides){phase * (spectrum[bin] + other),
                          conj(phase * I * (spectrum[bin] - other))};
}

static double get_frequency(const struct fit_state *state, size_t bin)
{
    return 2 * M_PI * (double)bin / (double)state->fft.length;
}

static void add_spectra(const struct fit_state *state, const float complex *windowed,
                        const float complex *derivative_windowed, double first_offset, double row,
                        struct bin *sums)
{
    const size_t length = state->fft.length;
    const double step = get_frequency(state, 1);
    const double complex phase_step = cexp(-I * step * first_offset);
    double complex phase = 1;
    for (size_t k = 0; k < state->bin_count; k++, phase *= phase_step) {
        const struct sides value = get_sides(windowed, length, k, phase);
        const struct sides window_term = get_sides(derivative_windowed, length, k, phase);
        /* The derivative of the images under the window, not of the window too. */
        const struct sides slope = {I * (step * (double)k) * value.first - window_term.first,
                                    I * (step * (double)k) * value.second + window_term.second};
        const double complex residual = value.first - value.second;
        const double factor = k == 0 ? 0.5 : 1;
        double curvature = factor * 4 * dot_product(slope.first, slope.second);
        double gradient = -factor * dot_product(slope.first + slope.second, residual);
        double variance = factor * squared_magnitude(slope.first + slope.second) *
                          squared_magnitude(residual) / 2;
        sums[k].gradient[0] += gradient;
        sums[k].gradient[1] += gradient * row;
        for (size_t power = 0; power < MOMENT_COUNT; power++) {
            sums[k].curvature[power] += curvature;
            sums[k].gradient_variance[power] += variance;
            curvature *= row;
            variance *= row;
        }
        if (k > 0) {
            sums[k].cross += value.first * conj(value.second);
            sums[k].cross_variance +=
                squared_magnitude(value.first + value.second) * squared_magnitude(residual) / 8;
        }
    }
}

static bool sum_part(void *user_data, size_t part, struct error *error)
{
    const struct fit_state *state = user_data;
    const struct image_stack *images = &state->pairs->images;
    const size_t length = state->fft.length, pair_count = images->count / 2;
    const size_t item_count = pair_count * images->line_count;
    float complex *line = allocate_array(3 * length + 1, sizeof *line, error);
    if (!line)
        return false;
    float complex *derivative_windowed = line + length + 1,
                  *spectrum = derivative_windowed + length;
    for (size_t item = part * item_count / PART_COUNT; item < (part + 1) * item_count / PART_COUNT;
         item++) {
        const struct crossing crossing = get_crossing(state->pairs, state->axis, item / pair_count);
        const double half_width = fmin(crossing.half_width, (double)length / 2 - 1);
        if (!(crossing.half_width >= MIN_HALF_WIDTH))
            continue;
        const struct range columns = {
            (size_t)fmax(floor(crossing.column - half_width), 0),
            size_min((size_t)ceil(crossing.column + half_width) + 1, images->column_count)};
        const size_t count = range_get_length(columns) - 1;
        const double first_offset = (double)columns.first + 0.5 - crossing.column;
        pairs_read(state->pairs, item % pair_count, item / pair_count, state->axis.slope, columns,
                   line);
        apply_window(line, derivative_windowed, count, first_offset, half_width,
                     fmin(state->inner_radius, half_width / 8));
        memset(line + count, 0, (length - count) * sizeof *line);
        memset(derivative_windowed + count, 0, (length - count) * sizeof *derivative_windowed);
        host_fft_forward(&state->fft, line, spectrum);
        host_fft_forward(&state->fft, derivative_windowed, line);
        add_spectra(state, spectrum, line, first_offset, crossing.row,
                    state->sums + part * state->bin_count);
    }
    free(line);
    return true;
}

static void add_bin(struct bin *sum, const struct bin *bin)
{
    for (size_t power = 0; power < MOMENT_COUNT; power++) {
        sum->curvature[power] += bin->curvature[power];
        sum->gradient_variance[power] += bin->gradient_variance[power];
    }
    sum->gradient[0] += bin->gradient[0];
    sum->gradient[1] += bin->gradient[1];
    sum->cross += bin->cross;
    sum->cross_variance += bin->cross_variance;
}

static bool sum_spectra(struct fit_state *state, struct error *error)
{
    memset(state->sums, 0, PART_COUNT * state->bin_count * sizeof *state->sums);
    if (!thread_pool_run(state->pairs->pool, PART_COUNT, sum_part, state, error))
        return false;
    for (size_t i = state->bin_count; i < PART_COUNT * state->bin_count; i++)
        add_bin(&state->sums[i % state->bin_count], &state->sums[i]);
    return true;
}

struct band {
    struct range bins;
    struct bin sum;
    double variance; /* of the pull */
    double weight;
};

static struct band measure_band(const struct fit_state *state, struct range bins,
                                double prior_error)
{
    struct band band = {.bins = bins};
    double gradient_squares = 0, imaginary_squares = 0;
    for (size_t k = bins.first; k < bins.end; k++) {
        add_bin(&band.sum, &state->sums[k]);
        gradient_squares += pow(state->sums[k].gradient[0], 2);
        imaginary_squares += pow(cimag(state->sums[k].cross), 2);
    }
    /* Lines with correlated errors have a higher variance than independent ones. */
    const double curvature = band.sum.curvature[0], correlation = creal(band.sum.cross);
    band.variance =
        fmax(gradient_squares, band.sum.gradient_variance[0]) + pow(MIN_ERROR * curvature, 2);
    /* If the lower bands' error spans many fringes of this band, noise will match in one. */
    const double fringes = fmin(2 * get_frequency(state, bins.end) * prior_error, MAX_FRINGES);
    const double noise_threshold =
        NOISE_SIGNIFICANCE * NOISE_SIGNIFICANCE + (bins.first ? 3 * log1p(fringes * fringes) : 0);
    const double signal_fraction = 1 - noise_threshold *
                                           fmax(imaginary_squares, band.sum.cross_variance) /
                                           pow(correlation, 2);
    if (correlation > 0 && curvature > 0 && signal_fraction > 0)
        band.weight = signal_fraction * curvature / band.variance;
    return band;
}

static size_t measure_bands(const struct fit_state *state, struct band *bands)
{
    size_t count = 0;
    double precision = 0;
    for (size_t first = 0, end; first < state->bin_count && count < MAX_BANDS; first = end) {
        end = size_max(size_max(first, 1) + MIN_BAND_BINS, (size_t)(BAND_RATIO * (double)first));
        if (end + MIN_BAND_BINS > state->bin_count)
            end = state->bin_count;
        bands[count] = measure_band(state, (struct range){first, end}, 1 / sqrt(precision));
        precision += bands[count].weight * bands[count].sum.curvature[0];
        count++;
    }
    return count;
}

/* The variance of the weighted gradient with respect to the slope, about `row`. */
static double compute_slope_variance(const struct fit_state *state, const struct band *band,
                                     double row)
{
    const double *variance = band->sum.gradient_variance;
    double observed = 0;
    for (size_t k = band->bins.first; k < band->bins.end; k++)
        observed += pow(state->sums[k].gradient[1] - row * state->sums[k].gradient[0], 2);
    return band->weight * band->weight *
           fmax(observed, variance[2] - row * (2 * variance[1] - row * variance[0]));
}

/* The square of the band's significance, corrected for the degrees of freedom of its variance. A
 * band that is coherent but out of phase counts against the axis: it indicates that one edge
 * matches another. */
static double compute_evidence(const struct fit_state *state, const struct band *band)
{
    const struct range bins = {size_max(band->bins.first, 1), band->bins.end};
    const double complex sum = band->sum.cross;
    if (!(squared_magnitude(sum) > 0))
        return 0;
    const double complex direction = sum / cabs(sum);
    const double expected = band->sum.cross_variance;
    double observed = 0;
    for (size_t k = bins.first; k < bins.end; k++)
        observed += pow(cimag(state->sums[k].cross * conj(direction)), 2);
    const struct image_stack *images = &state->pairs->images;
    const size_t repeat_count =
        images->count / 2 * (observed < 2 * expected ? images->line_count : 1);
    const double degrees_of_freedom =
        (double)(2 * range_get_length(bins) * size_min(repeat_count, 4));
    const double ratio =
        squared_magnitude(sum) / (fmax(observed, expected) + 1e-4 * squared_magnitude(sum));
    const double strength =
        fmax(degrees_of_freedom * log1p(ratio / degrees_of_freedom) - NOISE_STRENGTH, 0);
    return strength * (pow(fmax(creal(direction), 0), 2) - pow(cimag(direction), 2));
}

/* The Birge ratio: the spread of the bands' estimates relative to their errors; at least 1. */
static double compute_birge_ratio(const struct band *bands, size_t count, double correction)
{
    double chi_squared = 0, band_count = 0;
    for (const struct band *band = bands; band < bands + count; band++)
        if (band->weight > 0) {
            chi_squared += pow(band->sum.gradient[0] - correction * band->sum.curvature[0], 2) /
                           band->variance;
            band_count++;
        }
    return band_count > 1 ? sqrt(fmax(chi_squared / (band_count - 1), 1)) : 1;
}

/* Returns the correction of the axis's column at fit->row. */
static double solve_bands(const struct fit_state *state, struct axis_fit *fit)
{
    struct band bands[MAX_BANDS];
    const size_t count = measure_bands(state, bands);
    double curvature[MOMENT_COUNT] = {}, gradient[2] = {}, variance = 0, evidence = 0;
    for (const struct band *band = bands; band < bands + count; band++) {
        for (size_t power = 0; power < MOMENT_COUNT; power++)
            curvature[power] += band->weight * band->sum.curvature[power];
        gradient[0] += band->weight * band->sum.gradient[0];
        gradient[1] += band->weight * band->sum.gradient[1];
        variance += band->weight * band->weight * band->variance;
        evidence += compute_evidence(state, band);
    }
    *fit = (struct axis_fit){state->axis, .error = INFINITY,
                             .free_slope = {state->axis.slope, INFINITY},
                             .significance = sqrt(fmax(evidence, 0))};
    if (!(curvature[0] > 0))
        return 0;
    fit->row = curvature[1] / curvature[0];
    fit->error = compute_birge_ratio(bands, count, gradient[0] / curvature[0]) * sqrt(variance) /
                 curvature[0];
    const double slope_curvature = curvature[2] - fit->row * curvature[1];
    if (slope_curvature > 0.1 * curvature[0]) {
        double slope_variance = 0;
        for (size_t i = 0; i < count; i++)
            slope_variance += compute_slope_variance(state, &bands[i], fit->row);
        fit->free_slope.value += (gradient[1] - fit->row * gradient[0]) / slope_curvature;
        fit->free_slope.error = sqrt(slope_variance) / slope_curvature;
    }
    return gradient[0] / curvature[0];
}

static bool iterate_fit(struct fit_state *state, bool is_slope_free, struct axis_fit *fit,
                        struct error *error)
{
    for (size_t iteration = 0; iteration < MAX_ITERATIONS; iteration++) {
        if (!sum_spectra(state, error))
            return false;
        const double correction = solve_bands(state, fit);
        const bool updates_slope =
            is_slope_free && fit->free_slope.error * state->pairs->middle_row < MAX_SLOPE_ERROR;
        const double slope_change = updates_slope ? fit->free_slope.value - fit->axis.slope : 0;
        fit->axis.center += correction - slope_change * fit->row;
        fit->axis.slope += slope_change;
        state->axis = fit->axis;
        const double change = fabs(correction) + fabs(slope_change) * state->pairs->middle_row;
        if (change < fmax(0.005, 0.05 * fit->error))
            break;
    }
    /* Any isolated edge or blob is nearly symmetric, so the significance excludes the columns at
     * the axis. */
    struct axis_fit off_axis_fit;
    state->inner_radius = fmax(MIN_INNER_RADIUS, 2 / state->pairs->cutoff);
    if (!sum_spectra(state, error))
        return false;
    solve_bands(state, &off_axis_fit);
    fit->significance = isfinite(fit->error) ? off_axis_fit.significance : 0;
    return true;
}

bool fit_axis(const struct image_pairs *pairs, struct axis_line start, bool is_slope_free,
              struct axis_fit *fit, struct error *error)
{
    struct fit_state state = {.pairs = pairs, .axis = start};
    double half_width = MIN_HALF_WIDTH;
    for (size_t line = 0; line < pairs->images.line_count; line++)
        half_width = fmax(half_width, get_crossing(pairs, start, line).half_width);
    bool ok = host_fft_create(&state.fft, 2 * (size_t)half_width + 4, error);
    const double max_frequency = fmin(0.9 * pairs->cutoff, MAX_FREQUENCY);
    state.bin_count = (size_t)(max_frequency * (double)state.fft.length / (2 * M_PI)) + 1;
    state.sums = allocate_array(PART_COUNT * state.bin_count, sizeof *state.sums, error);
    ok = ok && state.sums && iterate_fit(&state, is_slope_free, fit, error);
    free(state.sums);
    host_fft_destroy(&state.fft);
    return ok;
}
