/* Back-projects tiles of one slice of a half turn at several centres, and finds the sharpest.
 * Unlike the comparison of the scan's two ends, this uses every projection. */
#include "center/focus.h"

#include "center/host_fft.h"
#include "center/sharpness.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

constexpr int TRIAL_COUNT = 8;
constexpr int PEAK_RADIUS = 2;
constexpr int TILE_SIZE = 48;
constexpr int TILES_PER_SIDE = 4;
constexpr int TILE_COUNT = TILES_PER_SIDE * TILES_PER_SIDE;

/* Sharpness peaks this many binned pixels from the true centre even on perfect data. */
constexpr double MIN_ERROR = 0.1;
/* In steps. */
constexpr double MIN_PEAK_ERROR = 0.15;

/* Lengths are in binned pixels. */
struct focus_state {
    const struct focus_sinogram *sinogram;
    size_t binning, column_count;
    double center, radius, scored_radius, step;
    struct host_fft fft;
    float (*filtered)[TRIAL_COUNT]; /* [projection][column], with the axis on `axis_column` */
    size_t axis_column;
    struct gradients gradients[TILE_COUNT][TRIAL_COUNT];
};

static double get_trial_offset(const struct focus_state *state, size_t trial)
{
    return ((double)trial - (TRIAL_COUNT - 1) / 2.0) * state->step;
}

static bool filter_projection(void *user_data, size_t projection, struct error *error)
{
    const struct focus_state *state = user_data;
    const size_t length = state->fft.length, column_count = state->column_count;
    float complex *spectrum = allocate_array(4 * length, sizeof *spectrum, error);
    if (!spectrum)
        return false;
    float complex *shifted = spectrum + length, *line = shifted + length;
    const float *values = image_stack_get_line(&state->sinogram->views, projection, 0);
    float *binned = (float *)(line + length);
    for (size_t i = 0; i < column_count; i++)
        for (size_t j = 0; j < state->binning; j++)
            binned[i] += values[i * state->binning + j];
    host_fft_transform_line(&state->fft, binned, column_count, line, spectrum);
    for (size_t k = 0; k < length / 2; k++) {
        const float frequency = 2 * (float)k / (float)length;
        spectrum[k] *= frequency * (1 - frequency * frequency);
    }
    const double *shifts = state->sinogram->search->shifts;
    const double shift = shifts ? shifts[state->sinogram->projections[projection]] : 0;
    const double offset =
        state->center + shift / (double)state->binning - (double)state->axis_column;
    for (size_t trial = 0; trial < TRIAL_COUNT; trial++) {
        const double complex phase_step =
            cexp(2 * M_PI * I * (offset + get_trial_offset(state, trial)) / (double)length);
        double complex phase = 1;
        for (size_t k = 0; k < length / 2; k++, phase *= phase_step)
            shifted[k] = spectrum[k] * (float complex)phase;
        host_fft_inverse(&state->fft, shifted, line);
        for (size_t i = 0; i < column_count; i++)
            state->filtered[projection * column_count + i][trial] = crealf(line[i]);
    }
    free(spectrum);
    return true;
}

static void add_projection(const struct focus_state *state, size_t projection, double left,
                           double top, float (*restrict pixels)[TRIAL_COUNT])
{
    const size_t column_count = state->column_count;
    const struct focus_sinogram *sinogram = state->sinogram;
    const double angle = sinogram->search->scan->angles[sinogram->projections[projection]];
    const float cosine = (float)cos(angle), sine = (float)sin(angle),
                last = (float)column_count - 2;
    const float corner = (float)((double)state->axis_column + left * cosine - top * sine);
    for (int y = 0; y < TILE_SIZE; y++)
        for (int x = 0; x < TILE_SIZE; x++) {
            const float position = corner + (float)x * cosine - (float)y * sine;
            const float u = position < 0 ? 0 : position > last ? last : position;
            const int column = (int)u;
            const float fraction = u - (float)column;
            const float *restrict samples = state->filtered[projection * column_count + column];
            for (size_t trial = 0; trial < TRIAL_COUNT; trial++)
                pixels[y * TILE_SIZE + x][trial] +=
                    samples[trial] + fraction * (samples[trial + TRIAL_COUNT] - samples[trial]);
        }
}

static bool measure_tile(void *user_data, size_t tile, struct error *error)
{
    struct focus_state *state = user_data;
    float (*pixels)[TRIAL_COUNT] = allocate_array(TILE_SIZE * TILE_SIZE, sizeof *pixels, error);
    if (!pixels)
        return false;
    const double middle = (TILES_PER_SIDE - 1) / 2.0, min_pitch = TILE_SIZE - 2 * GRADIENT_RADIUS;
    const double pitch = fmax(min_pitch, M_SQRT2 * state->radius / TILES_PER_SIDE);
    const size_t tile_x = tile % TILES_PER_SIDE, tile_y = tile / TILES_PER_SIDE;
    const double left = ((double)tile_x - middle) * pitch - TILE_SIZE / 2.0;
    const double top = ((double)tile_y - middle) * pitch - TILE_SIZE / 2.0;
    for (size_t projection = 0; projection < state->sinogram->views.count; projection++)
        add_projection(state, projection, left, top, pixels);
    for (size_t trial = 0; trial < TRIAL_COUNT; trial++) {
        float values[TILE_SIZE * TILE_SIZE];
        const struct image image = {
            values, TILE_SIZE, TILE_SIZE, {-left, -top, state->scored_radius}};
        for (size_t i = 0; i < COUNT_OF(values); i++)
            values[i] = pixels[i][trial];
        state->gradients[tile][trial] =
            image_sum_gradients(&image, (struct range){0, TILE_SIZE}, (struct range){0, TILE_SIZE});
    }
    free(pixels);
    return true;
}

static double get_sharpness(const struct focus_state *state, size_t trial, size_t excluded_tile)
{
    struct gradients total = {};
    for (size_t tile = 0; tile < TILE_COUNT; tile++)
        if (tile != excluded_tile)
            total = gradients_add(total, state->gradients[tile][trial]);
    return gradients_get_sharpness(total);
}

/* The vertex of the parabola fitted to the trials' sharpness, without the tile `excluded_tile`; NAN
 * if it has no maximum. */
static double find_sharpest_offset(const struct focus_state *state, size_t excluded_tile)
{
    double mean_square = 0, slope = 0, curvature = 0, curvature_norm = 0;
    for (size_t trial = 0; trial < TRIAL_COUNT; trial++)
        mean_square += pow(get_trial_offset(state, trial), 2) / TRIAL_COUNT;
    for (size_t trial = 0; trial < TRIAL_COUNT; trial++) {
        const double x = get_trial_offset(state, trial),
                     sharpness = get_sharpness(state, trial, excluded_tile);
        slope += sharpness * x / (TRIAL_COUNT * mean_square);
        curvature += sharpness * (x * x - mean_square);
        curvature_norm += pow(x * x - mean_square, 2);
    }
    return curvature < 0 ? -slope * curvature_norm / (2 * curvature) : NAN;
}

/* The jackknife gives the error. */
static struct estimate estimate_offset(const struct focus_state *state)
{
    const double offset = find_sharpest_offset(state, TILE_COUNT);
    double variance = MIN_ERROR * MIN_ERROR;
    for (size_t tile = 0; tile < TILE_COUNT; tile++)
        variance += pow(find_sharpest_offset(state, tile) - offset, 2);
    if (!(fabs(offset) < get_trial_offset(state, TRIAL_COUNT - 1) && isfinite(variance)))
        return (struct estimate){0, INFINITY};
    return (struct estimate){offset, sqrt(variance)};
}

struct peak_shape {
    double offset;     /* of the vertex of the parabola through three trials */
    double heights[2]; /* above the trial PEAK_RADIUS to either side */
};

static struct peak_shape measure_peak(const struct focus_state *state, size_t trial,
                                      size_t excluded_tile)
{
    const double top = get_sharpness(state, trial, excluded_tile);
    const double left = top - get_sharpness(state, trial - 1, excluded_tile);
    const double right = top - get_sharpness(state, trial + 1, excluded_tile);
    const double vertex = left + right > 0 ? (left - right) / (2 * (left + right)) : 1;
    return (struct peak_shape){get_trial_offset(state, trial) +
                                   state->step * fmax(fmin(vertex, 1), -1),
                               {top - get_sharpness(state, trial - PEAK_RADIUS, excluded_tile),
                                top - get_sharpness(state, trial + PEAK_RADIUS, excluded_tile)}};
}

/* In binned pixels from the middle of the trials. The jackknife gives the errors. */
static struct focus_peak estimate_peak(const struct focus_state *state)
{
    size_t best = 0;
    for (size_t trial = 1; trial < TRIAL_COUNT; trial++)
        if (get_sharpness(state, trial, TILE_COUNT) > get_sharpness(state, best, TILE_COUNT))
            best = trial;
    if (best < PEAK_RADIUS || best + PEAK_RADIUS >= TRIAL_COUNT)
        return (struct focus_peak){.center.error = INFINITY};
    const struct peak_shape shape = measure_peak(state, best, TILE_COUNT);
    double offset_variance = pow(MIN_PEAK_ERROR * state->step, 2), height_variances[2] = {};
    for (size_t tile = 0; tile < TILE_COUNT; tile++) {
        const struct peak_shape partial = measure_peak(state, best, tile);
        offset_variance += pow(partial.offset - shape.offset, 2);
        for (size_t side = 0; side < 2; side++)
            height_variances[side] += pow(partial.heights[side] - shape.heights[side], 2);
    }
    const double significance = fmin(shape.heights[0] / sqrt(height_variances[0]),
                                     shape.heights[1] / sqrt(height_variances[1]));
    return (struct focus_peak){{shape.offset, sqrt(offset_variance)},
                               isfinite(significance) ? significance : 0};
}

bool focus_measure(const struct focus_sinogram *sinogram, struct focus_request request,
                   struct focus_result *result, struct error *error)
{
    struct thread_pool *pool = sinogram->search->pool;
    const size_t count = sinogram->views.count;
    const double scale = (double)request.binning, center = (request.center + 0.5) / scale - 0.5;
    struct focus_state state = {.sinogram = sinogram,
                                .binning = request.binning,
                                .column_count = sinogram->views.column_count / request.binning,
                                .center = center,
                                .radius = request.radius / scale,
                                .scored_radius = request.scored_radius / scale,
                                .step = request.step / scale,
                                .axis_column = (size_t)fmax(center, 0)};
    state.filtered = allocate_array(count * state.column_count, sizeof *state.filtered, error);
    const bool ok = state.filtered && host_fft_create(&state.fft, 2 * state.column_count, error) &&
                    thread_pool_run(pool, count, filter_projection, &state, error) &&
                    thread_pool_run(pool, TILE_COUNT, measure_tile, &state, error);
    if (ok) {
        const struct estimate offset = estimate_offset(&state);
        result->sharpest =
            (struct estimate){request.center + scale * offset.value, scale * offset.error};
        result->peak = estimate_peak(&state);
        result->peak.center = (struct estimate){request.center + scale * result->peak.center.value,
                                                scale * result->peak.center.error};
    }
    host_fft_destroy(&state.fft);
    free(state.filtered);
    return ok;
}

bool focus_sinogram_read(struct focus_sinogram *sinogram, const struct center_search *search,
                         struct range rows, size_t max_count, struct error *error)
{
    const size_t projection_count = scan_get_projection_count(search->scan);
    const size_t stride = divide_up(projection_count, size_min(max_count, projection_count));
    const size_t count = divide_up(projection_count, stride);
    const struct image_stack shape = {.line_count = 1,
                                      .column_count = search->scan->column_count,
                                      .first_row = rows.first,
                                      .rows_per_line = range_get_length(rows)};
    size_t *projections = allocate_array(count, sizeof *projections, error);
    size_t *images = allocate_array(count, sizeof *images, error);
    *sinogram = (struct focus_sinogram){.search = search, .projections = projections};
    for (size_t i = 0; projections && images && i < count; i++) {
        projections[i] = i * stride;
        images[i] = i;
    }
    const bool ok = projections && images &&
                    read_views(search, &shape, projections, count, &sinogram->views, error) &&
                    clean_views(search->pool, &sinogram->views, images, count, error);
    free(images);
    return ok;
}

void focus_sinogram_destroy(struct focus_sinogram *sinogram)
{
    free(sinogram->views.values);
    free(sinogram->projections);
    *sinogram = (struct focus_sinogram){};
}
