#include "input/open_beam.h"

#include "base/order.h"
#include "input/frame_validation.h"

#include <math.h>
#include <stdlib.h>

constexpr int MAX_SAMPLED_FRAMES = 64;
constexpr double OPEN_BEAM_QUANTILE = 0.98;
constexpr double MAX_TRANSMISSION = 1.5;

bool open_beam_estimate(const struct frame_source *source, double *flat_value, struct error *error)
{
    const struct scan *scan = source->scan;
    const struct dtype dtype = scan->stacks[STACK_PROJECTIONS].dtype;
    const size_t frame_count = size_min(scan_get_projection_count(scan), MAX_SAMPLED_FRAMES);
    size_t frames[MAX_SAMPLED_FRAMES];
    for (size_t i = 0; i < frame_count; i++)
        frames[i] = i * scan_get_projection_count(scan) / frame_count;
    struct range rows[MAX_PROBE_ROWS];
    const size_t row_count = frame_validation_get_probe_rows(scan, rows);
    const size_t column_count = scan->column_count;
    char *pixels = allocate_array(frame_count * column_count, dtype.bytes, error);
    double *means = allocate_array(row_count * column_count, sizeof *means, error);
    bool ok = pixels && means;
    for (size_t row = 0; ok && row < row_count; row++) {
        const struct frame_region region = {STACK_PROJECTIONS,
                                            index_list_from_array(frames, frame_count), rows[row]};
        ok = frame_source_read(source, &region, pixels, error);
        for (size_t i = 0; ok && i < frame_count * column_count; i++) {
            const double value = dtype_decode(dtype, pixels + i * dtype.bytes);
            means[row * column_count + i % column_count] +=
                isfinite(value) ? value / (double)frame_count : 0;
        }
    }
    if (ok) {
        const double counts = compute_quantile(means, row_count * column_count, OPEN_BEAM_QUANTILE);
        *flat_value = counts <= MAX_TRANSMISSION ? 1 : counts;
    }
    free(pixels);
    free(means);
    return ok;
}
