#include "input/frame_validation.h"

#include "base/order.h"
#include "scan/angles.h"

#include <math.h>
#include <stdlib.h>

constexpr int PROBED_PIXEL_COUNT = 128;
constexpr size_t PROBE_BLOCK_BYTES = 2 * MEBIBYTE;

/* The quantile of a stack's frame means that is taken as its typical signal. */
constexpr double TYPICAL_QUANTILE = 0.9;

/* Fractions of the typical signal above the dark level. */
constexpr double MIN_BEAM_FRACTION = 0.01;
constexpr double MAX_DARK_FRACTION = 0.1;

/* A row whose typical mean is lower can be all zero by chance. */
constexpr double MIN_ROW_COUNTS = 8;
constexpr double MIN_ROW_TRANSMISSION = 0.05;

size_t frame_validation_get_probe_rows(const struct scan *scan, struct range rows[MAX_PROBE_ROWS])
{
    /* Not the middle, where tiled detectors have a gap. */
    const size_t upper = scan->row_count * 3 / 8, lower = scan->row_count * 5 / 8;
    rows[0] = (struct range){upper, upper + 1};
    rows[1] = (struct range){lower, lower + 1};
    return upper == lower ? 1 : 2;
}

size_t frame_validation_get_rows(const struct scan_reader *reader,
                                 struct range rows[MAX_VALIDATED_ROWS])
{
    /* Not the last row, which may be the padding of frames that were aligned. */
    const struct scan *scan = &reader->written.scan;
    const size_t count = frame_validation_get_probe_rows(scan, rows), margin = scan->row_count / 16;
    const size_t row = reader->is_upside_down ? margin : scan->row_count - 1 - margin;
    rows[count] = (struct range){row, row + 1};
    return row == rows[0].first || row == rows[count - 1].first ? count : count + 1;
}

static size_t get_frame_count(const struct frame_validation *validation, enum stack_kind stack)
{
    return validation->source->scan->stacks[stack].frame_count;
}

static const struct frame *get_frame(const struct frame_validation *validation,
                                     enum stack_kind stack, size_t index)
{
    return scan_reader_get_frame(validation->reader, validation->source->scan, stack, index);
}

bool frame_validation_create(struct frame_validation *validation, const struct scan_reader *reader,
                             const struct frame_source *source, struct error *error)
{
    *validation = (struct frame_validation){.reader = reader, .source = source};
    for (enum stack_kind stack = 0; stack < STACK_KINDS; stack++)
        validation->frame_count += get_frame_count(validation, stack);
    validation->probe_stats[0] =
        allocate_array(validation->frame_count, sizeof(struct probe_result), error);
    validation->is_excluded[0] = allocate_array(validation->frame_count, sizeof(bool), error);
    if (!validation->probe_stats[0] || !validation->is_excluded[0])
        return false;
    for (enum stack_kind stack = 1; stack < STACK_KINDS; stack++) {
        const size_t offset = get_frame_count(validation, stack - 1);
        validation->probe_stats[stack] = validation->probe_stats[stack - 1] + offset;
        validation->is_excluded[stack] = validation->is_excluded[stack - 1] + offset;
    }
    return true;
}

void frame_validation_release(struct frame_validation *validation)
{
    free(validation->probe_stats[0]);
    free(validation->is_excluded[0]);
}

bool frame_validation_probe(struct frame_validation *validation, enum stack_kind stack,
                            struct range frames, struct error *error)
{
    const struct scan *scan = validation->source->scan;
    const size_t row_bytes = scan_get_row_bytes(scan, stack);
    const size_t block_frame_count = PROBE_BLOCK_BYTES / row_bytes;
    const size_t block_count = divide_up(range_get_length(frames), block_frame_count);
    struct range rows[MAX_VALIDATED_ROWS];
    const size_t probe_row_count = frame_validation_get_probe_rows(scan, rows);
    const size_t row_count = frame_validation_get_rows(validation->reader, rows);
    struct pages buffer = {};
    bool ok = pages_reserve(
        &buffer, size_min(block_frame_count, range_get_length(frames)) * row_bytes, error);
    for (size_t i = 0; ok && i < row_count * block_count; i++) {
        const struct range block = range_get_part(frames, block_frame_count, i / row_count);
        const struct frame_region region = {stack, index_list_from_range(block),
                                            rows[i % row_count]};
        ok = frame_source_read(validation->source, &region, buffer.bytes, error);
        for (size_t frame = block.first; ok && frame < block.end; frame++) {
            struct probe_result *result = &validation->probe_stats[stack][frame];
            frame_stats_add_pixels(
                &result->rows[i % row_count], get_frame(validation, stack, frame),
                buffer.bytes + (frame - block.first) * row_bytes, scan->column_count,
                divide_up(scan->column_count, PROBED_PIXEL_COUNT));
            if (i % row_count < probe_row_count)
                frame_stats_merge(&result->total, result->rows[i % row_count]);
        }
    }
    pages_release(&buffer);
    return ok;
}

/* Over the stack's frames whose probe rows have data; `default_value` if there are none. */
static double compute_mean_quantile(const struct frame_validation *validation,
                                    enum stack_kind stack, double fraction, double default_value,
                                    double *means)
{
    size_t count = 0;
    for (size_t i = 0; i < get_frame_count(validation, stack); i++)
        if (validation->probe_stats[stack][i].total.has_data)
            means[count++] = frame_stats_get_mean(&validation->probe_stats[stack][i].total);
    return count ? compute_quantile(means, count, fraction) : default_value;
}

static bool is_blank(const struct frame_stats *stats, double min_mean)
{
    return !stats->has_data || frame_stats_get_mean(stats) < min_mean;
}

/* A frame is blank if both its probe rows and the whole frame are. */
static bool exclude_blank_frames(struct frame_validation *validation, enum stack_kind stack,
                                 double min_mean, struct error *error)
{
    const size_t frame_count = get_frame_count(validation, stack);
    size_t *suspects = allocate_array(frame_count, sizeof *suspects, error), suspect_count = 0;
    struct frame_stats *stats = allocate_array(frame_count, sizeof *stats, error);
    bool *is_excluded = validation->is_excluded[stack];
    bool ok = suspects && stats;
    for (size_t i = 0; ok && i < frame_count; i++) {
        is_excluded[i] = is_blank(&validation->probe_stats[stack][i].total, min_mean);
        if (is_excluded[i])
            suspects[suspect_count++] = validation->source->scan->file_indices[stack][i];
    }
    ok = ok && frame_stats_add_frames(stats, validation->reader, stack,
                                      index_list_from_array(suspects, suspect_count), error);
    for (size_t i = 0, suspect = 0; ok && i < frame_count; i++)
        is_excluded[i] = is_excluded[i] && is_blank(&stats[suspect++], min_mean);
    free(suspects);
    free(stats);
    return ok;
}

static bool probe_row(const struct frame_validation *validation, enum stack_kind stack,
                      size_t index, size_t row, bool *has_data, struct error *error)
{
    const struct scan *scan = validation->source->scan;
    const struct frame_region region = {
        stack, index_list_from_range((struct range){index, index + 1}), {row, row + 1}};
    struct frame_stats stats = {};
    char *pixels = allocate_array(1, scan_get_row_bytes(scan, stack), error);
    const bool ok = pixels && frame_source_read(validation->source, &region, pixels, error);
    if (ok)
        frame_stats_add_pixels(&stats, get_frame(validation, stack, index), pixels,
                               scan->column_count, 1);
    *has_data = stats.has_data;
    free(pixels);
    return ok;
}

/* Contiguous storage does not record where its writer stopped, which may be within the last frame
 * or, in sinogram order, within all of them. */
static bool exclude_truncated_frame(struct frame_validation *validation, struct error *error)
{
    const struct scan_reader *reader = validation->reader;
    size_t last = get_frame_count(validation, STACK_PROJECTIONS) - 1;
    while (last > 0 && validation->is_excluded[STACK_PROJECTIONS][last])
        last--;
    const struct dataset *dataset = get_frame(validation, STACK_PROJECTIONS, last)->dataset;
    if (!dataset->array || dataset->array->storage != H5_STORAGE_CONTIGUOUS ||
        reader->signal == SIGNAL_ATTENUATION)
        return true;
    const enum stack_kind reference_stack =
        dataset->is_sinogram_order && get_frame_count(validation, STACK_FLATS) > 0
            ? STACK_FLATS
            : STACK_PROJECTIONS;
    /* The frame is truncated if its last row is blank, and that of a reference frame is not. */
    const size_t row = reader->is_upside_down ? 0 : validation->source->scan->row_count - 1;
    bool has_data, is_truncated = false;
    if (!probe_row(validation, STACK_PROJECTIONS, last, row, &has_data, error) ||
        (!has_data && !probe_row(validation, reference_stack, 0, row, &is_truncated, error)))
        return false;
    if (is_truncated && dataset->is_sinogram_order)
        return reader->tolerate & TOLERATE_BLANK_FRAMES ||
               fail(error, STATUS_INVALID,
                    "the last sinogram of %s is blank: the scan is unfinished. To reconstruct it "
                    "anyway, add blank_frames to input.tolerate",
                    reader->lists[STACK_PROJECTIONS].name);
    validation->is_excluded[STACK_PROJECTIONS][last] |= is_truncated;
    return true;
}

/* Excludes the frames in which the validated row `position` is blank, if it typically has signal.
 * A row nearby must be blank too, because single rows are repaired. */
static bool exclude_by_blank_row(struct frame_validation *validation, enum stack_kind stack,
                                 size_t position, size_t row, double *means, struct error *error)
{
    const size_t frame_count = get_frame_count(validation, stack);
    const size_t distance = validation->source->scan->row_count / 32;
    const struct probe_result *results = validation->probe_stats[stack];
    for (size_t i = 0; i < frame_count; i++)
        means[i] = results[i].rows[position].has_data
                       ? frame_stats_get_mean(&results[i].rows[position])
                       : 0;
    const double min_mean =
        validation->reader->signal == SIGNAL_COUNTS ? MIN_ROW_COUNTS : MIN_ROW_TRANSMISSION;
    if (frame_count == 0 || compute_quantile(means, frame_count, TYPICAL_QUANTILE) < min_mean)
        return true;
    for (size_t i = 0; i < frame_count; i++) {
        bool has_data_above, has_data_below;
        if (results[i].rows[position].has_data || validation->is_excluded[stack][i])
            continue;
        if (!probe_row(validation, stack, i, row - distance, &has_data_above, error) ||
            !probe_row(validation, stack, i, row + distance, &has_data_below, error))
            return false;
        validation->is_excluded[stack][i] = !has_data_above || !has_data_below;
    }
    return true;
}

/* A row of zeros is valid in attenuation, and in the darks of a photon-counting detector. */
static bool exclude_partly_blank_frames(struct frame_validation *validation, double *means,
                                        struct error *error)
{
    const struct scan_reader *reader = validation->reader;
    if (reader->signal == SIGNAL_ATTENUATION ||
        (validation->accepts_partly_blank && !(reader->tolerate & TOLERATE_BLANK_FRAMES)))
        return true;
    struct range rows[MAX_VALIDATED_ROWS];
    const size_t row_count = frame_validation_get_rows(reader, rows);
    for (enum stack_kind stack = STACK_FLATS; stack < STACK_KINDS; stack++)
        for (size_t i = 0; i < row_count; i++)
            if (!exclude_by_blank_row(validation, stack, i, rows[i].first, means, error))
                return false;
    return true;
}

static void exclude_illuminated_darks(struct frame_validation *validation, double dark, double flat)
{
    for (size_t i = 0; flat > dark && i < get_frame_count(validation, STACK_DARKS); i++) {
        const double mean = frame_stats_get_mean(&validation->probe_stats[STACK_DARKS][i].total);
        if (mean - dark <= MAX_DARK_FRACTION * (flat - dark))
            continue;
        validation->is_excluded[STACK_DARKS][i] = true;
        log_warning(validation->reader->context,
                    "dark %zu is not dark (%.5g counts, against %.5g): it is excluded", i, mean,
                    dark);
    }
}

/* Fails on excluded frames, unless the job tolerates blank frames and others remain. */
static bool check_exclusions(const struct frame_validation *validation, const char *cause,
                             struct error *error)
{
    const struct scan_reader *reader = validation->reader;
    for (enum stack_kind stack = STACK_KINDS; stack-- > 0;) {
        const size_t frame_count = get_frame_count(validation, stack);
        const char *location = reader->lists[stack].name, *name = stack_get_name(stack);
        size_t count = 0, first = 0;
        for (size_t i = frame_count; i-- > 0;)
            if (validation->is_excluded[stack][i]) {
                count++;
                first = stack == STACK_PROJECTIONS
                            ? validation->source->scan->file_indices[stack][i]
                            : i;
            }
        if (count == 0)
            continue;
        if (count == frame_count)
            return fail(error, STATUS_INVALID,
                        "all %zu %s (%s) are blank (%s): the scan is unfinished%s%s", count, name,
                        location, cause,
                        stack == STACK_PROJECTIONS ? "" : "; name others with input.",
                        stack == STACK_PROJECTIONS ? "" : name);
        if (!(reader->tolerate & TOLERATE_BLANK_FRAMES))
            return fail(
                error, STATUS_INVALID,
                "%zu of the %zu %s (%s) are blank (%s), the first being number %zu: the scan "
                "is unfinished. To exclude them, add blank_frames to input.tolerate",
                count, frame_count, name, location, cause, first);
        log_warning(reader->context, "%zu of the %zu %s are blank (%s): they are excluded", count,
                    frame_count, name, cause);
    }
    return true;
}

bool frame_validation_evaluate(struct frame_validation *validation, struct error *error)
{
    double *means = allocate_array(validation->frame_count, sizeof *means, error);
    if (!means)
        return false;
    const double dark = compute_mean_quantile(validation, STACK_DARKS, 0,
                                              validation->source->scan->dark_value, means);
    /* Photon-counting detectors have all-zero darks, which are blank only if others are not. */
    bool ok = dark < 1 || exclude_blank_frames(validation, STACK_DARKS, -INFINITY, error);
    for (enum stack_kind stack = STACK_FLATS; ok && stack < STACK_KINDS; stack++) {
        const double typical =
            compute_mean_quantile(validation, stack, TYPICAL_QUANTILE, dark, means);
        const bool has_beam = validation->reader->signal != SIGNAL_ATTENUATION && typical > dark;
        ok = exclude_blank_frames(
            validation, stack, has_beam ? dark + MIN_BEAM_FRACTION * (typical - dark) : -INFINITY,
            error);
    }
    ok = ok && exclude_truncated_frame(validation, error) &&
         exclude_partly_blank_frames(validation, means, error) &&
         check_exclusions(validation, "all zero, partly written, or without beam", error);
    if (ok)
        exclude_illuminated_darks(
            validation, dark,
            compute_mean_quantile(validation, STACK_FLATS, TYPICAL_QUANTILE, dark, means));
    free(means);
    return ok;
}

static bool check_angle_coverage(const struct scan_reader *reader, const struct scan *scan,
                                 struct error *error)
{
    double wedge;
    if (!scan_find_missing_wedge(scan, M_PI, &wedge, error))
        return false;
    if (wedge == 0 || reader->tolerate & TOLERATE_MISSING_ANGLES)
        return true;
    if (scan_get_projection_count(&reader->selected.scan) < scan->file_projection_count)
        return fail(error, STATUS_INVALID,
                    "the angles (%s) of the %zu projections that remain with input.projections and "
                    "input.exclude leave a missing wedge of %.4g degrees. Select more, or add "
                    "missing_angles to input.tolerate",
                    reader->angle_source, scan_get_projection_count(scan), wedge / (M_PI / 180));
    return fail(
        error, STATUS_INVALID,
        "the angles (%s) leave a missing wedge of %.4g degrees%s: the scan is unfinished%s. "
        "To reconstruct it anyway, add missing_angles to input.tolerate",
        reader->angle_source, wedge / (M_PI / 180),
        scan_get_projection_count(scan) < scan->file_projection_count ? " without the blank frames"
                                                                      : "",
        wedge > M_PI / 2 ? ", or input.angle_unit must name another unit" : "");
}

bool frame_validation_select(const struct frame_validation *validation, struct frame_subset *subset,
                             struct error *error)
{
    size_t *indices = allocate_array(validation->frame_count, sizeof *indices, error);
    if (!indices)
        return false;
    struct index_list frames[STACK_KINDS];
    size_t *next = indices;
    for (enum stack_kind stack = 0; stack < STACK_KINDS; stack++) {
        size_t count = 0;
        for (size_t i = 0; i < get_frame_count(validation, stack); i++)
            if (!validation->is_excluded[stack][i])
                next[count++] = i;
        frames[stack] = index_list_from_array(next, count);
        next += count;
    }
    const bool ok = frame_subset_create(subset, validation->source, frames, error);
    free(indices);
    return ok && (!*validation->reader->angle_source ||
                  check_angle_coverage(validation->reader, &subset->scan, error));
}

bool select_written_frames(struct scan_reader *reader, struct error *error)
{
    struct frame_validation validation;
    bool ok = frame_validation_create(&validation, reader, &reader->selected.source, error);
    for (enum stack_kind stack = 0; ok && stack < STACK_KINDS; stack++)
        for (size_t i = 0; i < get_frame_count(&validation, stack); i++)
            validation.is_excluded[stack][i] = !get_frame(&validation, stack, i)->dataset;
    ok = ok && check_exclusions(&validation, "never written, or missing", error) &&
         frame_validation_select(&validation, &reader->written, error);
    frame_validation_release(&validation);
    return ok;
}

bool select_valid_frames(const struct scan_reader *reader, struct frame_subset *subset,
                         struct error *error)
{
    struct frame_validation validation;
    bool ok = frame_validation_create(&validation, reader, &reader->cropped.source, error);
    for (enum stack_kind stack = 0; ok && stack < STACK_KINDS; stack++)
        ok = frame_validation_probe(&validation, stack,
                                    (struct range){0, get_frame_count(&validation, stack)}, error);
    ok = ok && frame_validation_evaluate(&validation, error) &&
         frame_validation_select(&validation, subset, error);
    frame_validation_release(&validation);
    return ok;
}
