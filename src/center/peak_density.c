#include "center/peak_density.h"

#include "base/order.h"
#include "center/search.h"

#include <math.h>
#include <stdlib.h>

constexpr int VIEW_COUNT = 5;
/* Of each view, in memory at once. */
constexpr size_t MAX_BAND_PIXELS = (size_t)1 << 23;
/* Standard deviations of noise that are subtracted from a peak. */
constexpr double NOISE_SIGMAS = 4;

/* `sums` holds the column_count + 1 prefix sums of a row of attenuation. A feature `width` columns
 * across rises above both neighbouring windows by about its attenuation coefficient times `width`;
 * an edge rises above only one. */
static float find_peak_density(const double *sums, size_t column_count, double noise_sigma)
{
    double peak = 0;
    for (size_t width = 2; 3 * width <= column_count; width *= 2) {
        double max_excess = 0;
        for (size_t i = 0; i + 3 * width <= column_count; i += divide_up(width, 4)) {
            const double left = sums[i + width] - sums[i];
            const double right = sums[i + 3 * width] - sums[i + 2 * width];
            const double excess =
                sums[i + 2 * width] - sums[i + width] - (left > right ? left : right);
            max_excess = excess > max_excess ? excess : max_excess;
        }
        const double noise = NOISE_SIGMAS * noise_sigma * sqrt(2 * (double)width);
        peak = fmax(peak, (max_excess - noise) / (double)(width * width));
    }
    return (float)peak;
}

struct band {
    const struct recon_params *params;
    struct range slices;
    struct range source_rows; /* binned, with a margin for the tilt */
    struct image_stack views;
    float *densities;
};

/* Detector rows per detector column along a slice. */
static double get_row_slope(const struct recon_params *params)
{
    return -sin(params->geometry.tilt * M_PI / 180);
}

static bool estimate_slice(void *user_data, size_t index, struct error *error)
{
    const struct band *band = user_data;
    const struct recon_params *params = band->params;
    const size_t slice = band->slices.first + index, column_count = band->views.column_count;
    const size_t row =
        geometry_get_footprint(&params->geometry, (struct range){slice, slice + 1}).rows.first;
    const double slope = get_row_slope(params) / (double)params->geometry.binning;
    const double first_line =
        (double)(row - band->source_rows.first) + 0.5 - slope * params->geometry.center;
    double *sums = allocate_array(column_count + 1, sizeof *sums, error);
    if (!sums)
        return false;
    float peaks[VIEW_COUNT] = {};
    for (size_t view = 0; view < band->views.count; view++) {
        double variation = 0, previous = 0;
        for (size_t column = 0; column < column_count; column++) {
            const double position = first_line + slope * (double)column;
            const size_t line =
                position > 0 ? size_min((size_t)position, band->views.line_count - 1) : 0;
            const double value = image_stack_get_line(&band->views, view, line)[column];
            sums[column + 1] = sums[column] + value;
            variation += column > 0 ? fabs(value - previous) : 0;
            previous = value;
        }
        /* The mean absolute difference of two normal samples is 2 / sqrt(pi) sigma. */
        peaks[view] =
            find_peak_density(sums, column_count, variation / (double)column_count / M_2_SQRTPI);
    }
    free(sums);
    /* The second largest: one view may have a defect, and others may miss the feature. */
    qsort(peaks, VIEW_COUNT, sizeof *peaks, compare_floats);
    band->densities[slice] = peaks[VIEW_COUNT - 2];
    return true;
}

bool peak_density_estimate(const struct context *context, const struct frame_source *source,
                           const struct recon_params *params, float *densities, struct error *error)
{
    const struct scan *scan = params->scan;
    const struct center_search search = {.pool = context->pool,
                                         .scan = scan,
                                         .signal = params->job->input.signal,
                                         .source = source,
                                         .max_reference_frames = 1};
    const size_t view_count = size_min(scan_get_projection_count(scan), VIEW_COUNT);
    size_t projections[VIEW_COUNT];
    for (size_t i = 0; i < view_count; i++)
        projections[i] = (2 * i + 1) * scan_get_projection_count(scan) / (2 * view_count);

    const struct geometry *geometry = &params->geometry;
    const struct range all_slices = {0, geometry->grid.slice_count};
    const size_t binning = geometry->binning, band_size = MAX_BAND_PIXELS / scan->column_count;
    const size_t margin =
        (size_t)ceil(fabs(get_row_slope(params)) * (double)geometry->column_count);
    bool ok = true;
    for (size_t i = 0; ok && i < divide_up(all_slices.end, band_size); i++) {
        const struct range slices = range_get_part(all_slices, band_size, i);
        const struct range rows = geometry_get_footprint(geometry, slices).rows;
        struct band band = {.params = params,
                            .slices = slices,
                            .source_rows = {rows.first - size_min(rows.first, margin),
                                            size_min(rows.end + margin, geometry->row_count)}};
        band.densities = densities;
        const struct image_stack shape = {.line_count = range_get_length(band.source_rows),
                                          .column_count = scan->column_count,
                                          .first_row = band.source_rows.first * binning,
                                          .rows_per_line = binning};
        ok = read_views(&search, &shape, projections, view_count, &band.views, error) &&
             thread_pool_run(context->pool, range_get_length(slices), estimate_slice, &band, error);
        free(band.views.values);
    }
    return ok;
}
