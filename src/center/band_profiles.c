#include "center/band_profiles.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

constexpr size_t MIN_COLUMNS_PER_BAND = 4; /* for MAX_BAND_COUNT; else there are half as many */
constexpr size_t BLOCK_BYTES = 4 * MEBIBYTE;
constexpr size_t FRAMES_PER_TASK = 32;
constexpr double MIN_TRANSMISSION = 1e-6;
/* Bands with less than this fraction of the brightest band's flat are outside the beam. */
constexpr double MIN_ILLUMINATION = 0.2;

static size_t get_frame_size(const struct band_profiles *profiles)
{
    return profiles->row_count * profiles->band_count;
}

bool band_profiles_create(struct band_profiles *profiles, const struct scan *scan,
                          enum signal_kind signal, struct error *error)
{
    struct range rows[MAX_PROBE_ROWS];
    *profiles = (struct band_profiles){
        .scan = scan,
        .signal = signal,
        .row_count = frame_validation_get_probe_rows(scan, rows),
        .band_count = scan->column_count >= MIN_COLUMNS_PER_BAND * MAX_BAND_COUNT
                          ? MAX_BAND_COUNT
                          : size_min(scan->column_count, MAX_BAND_COUNT / 2)};
    const size_t frame_size = get_frame_size(profiles);
    for (enum stack_kind stack = 0; stack < STACK_KINDS; stack++)
        profiles->value_count += scan->stacks[stack].frame_count * frame_size;
    profiles->means[0] = allocate_array(profiles->value_count, sizeof(float), error);
    for (enum stack_kind stack = 1; profiles->means[0] && stack < STACK_KINDS; stack++)
        profiles->means[stack] =
            profiles->means[stack - 1] + scan->stacks[stack - 1].frame_count * frame_size;
    return profiles->means[0] != nullptr;
}

void band_profiles_release(struct band_profiles *profiles)
{
    free(profiles->means[0]);
    free(profiles->attenuation);
}

struct block_task {
    const struct band_profiles *profiles;
    enum stack_kind stack;
    struct range frames;
    size_t row;
    const char *samples;
};

static float compute_finite_mean(const float *values, struct range columns)
{
    double sum = 0;
    size_t count = 0;
    for (size_t i = columns.first; i < columns.end; i++)
        if (isfinite(values[i])) {
            sum += values[i];
            count++;
        }
    return count ? (float)(sum / (double)count) : NAN;
}

static bool measure_frames(void *user_data, size_t index, struct error *error)
{
    const struct block_task *task = user_data;
    const struct band_profiles *profiles = task->profiles;
    const struct scan *scan = profiles->scan;
    const size_t column_count = scan->column_count, band_count = profiles->band_count;
    const size_t row_bytes = scan_get_row_bytes(scan, task->stack);
    float *values = allocate_array(column_count, sizeof *values, error);
    if (!values)
        return false;
    const struct range frames = range_get_part(task->frames, FRAMES_PER_TASK, index);
    for (size_t frame = frames.first; frame < frames.end; frame++) {
        float *means = profiles->means[task->stack] + frame * get_frame_size(profiles) +
                       task->row * band_count;
        memset(values, 0, column_count * sizeof *values);
        dtype_accumulate_values(scan->stacks[task->stack].dtype,
                                task->samples + (frame - task->frames.first) * row_bytes,
                                column_count, values);
        for (size_t band = 0; band < band_count; band++)
            means[band] =
                compute_finite_mean(values, (struct range){band * column_count / band_count,
                                                           (band + 1) * column_count / band_count});
    }
    free(values);
    return true;
}

bool band_profiles_measure(struct band_profiles *profiles, struct thread_pool *pool,
                           const struct frame_source *source,
                           const struct range frames[STACK_KINDS], struct error *error)
{
    struct range rows[MAX_PROBE_ROWS];
    const size_t row_count = frame_validation_get_probe_rows(profiles->scan, rows);
    struct pages buffer = {};
    bool ok = pages_reserve(&buffer, BLOCK_BYTES, error);
    for (enum stack_kind stack = 0; ok && stack < STACK_KINDS; stack++) {
        if (range_get_length(frames[stack]) == 0)
            continue;
        const size_t block_size = BLOCK_BYTES / scan_get_row_bytes(profiles->scan, stack);
        const size_t block_count = divide_up(range_get_length(frames[stack]), block_size);
        for (size_t i = 0; ok && i < row_count * block_count; i++) {
            struct block_task task = {profiles, stack,
                                      range_get_part(frames[stack], block_size, i / row_count),
                                      i % row_count, buffer.bytes};
            const struct frame_region region = {stack, index_list_from_range(task.frames),
                                                rows[task.row]};
            ok = frame_source_read(source, &region, buffer.bytes, error) &&
                 thread_pool_run(pool, divide_up(range_get_length(task.frames), FRAMES_PER_TASK),
                                 measure_frames, &task, error);
        }
    }
    pages_release(&buffer);
    return ok;
}

/* `constant` replaces an empty range of frames. */
static void average_frames(const struct band_profiles *profiles, enum stack_kind stack,
                           struct range frames, double constant, double *mean)
{
    const size_t frame_size = get_frame_size(profiles);
    const size_t count = profiles->signal == SIGNAL_COUNTS ? range_get_length(frames) : 0;
    for (size_t i = 0; i < frame_size; i++) {
        double sum = 0;
        for (size_t frame = frames.first; frame < frames.first + count; frame++)
            sum += profiles->means[stack][frame * frame_size + i];
        mean[i] = count ? sum / (double)count : constant;
    }
}

static void find_illuminated_bands(struct band_profiles *profiles, const double *dark,
                                   const double *flat)
{
    for (size_t i = 0; i < get_frame_size(profiles); i++)
        profiles->flat_signal = fmax(profiles->flat_signal, flat[i] - dark[i]);
    for (size_t i = 0; i < get_frame_size(profiles); i++) {
        struct range *bands = &profiles->illuminated_bands[i / profiles->band_count];
        const size_t band = i % profiles->band_count;
        if (flat[i] - dark[i] > MIN_ILLUMINATION * profiles->flat_signal)
            *bands = (struct range){bands->end ? bands->first : band, band + 1};
    }
}

bool band_profiles_correct(struct band_profiles *profiles, struct error *error)
{
    const struct scan *scan = profiles->scan;
    const bool has_counts = profiles->signal == SIGNAL_COUNTS;
    const size_t frame_size = get_frame_size(profiles), count = scan_get_projection_count(scan);
    const size_t group_count = size_max(scan->flat_group_count, 1);
    profiles->attenuation = allocate_array(count, frame_size * sizeof(float), error);
    double *dark = profiles->attenuation
                       ? allocate_array(1 + group_count, frame_size * sizeof *dark, error)
                       : nullptr;
    if (!dark)
        return false;
    double *flats = dark + frame_size;
    average_frames(profiles, STACK_DARKS, (struct range){0, scan->stacks[STACK_DARKS].frame_count},
                   has_counts ? scan->dark_value : 0, dark);
    struct range frames = {0, 0};
    for (size_t group = 0; group < group_count; group++) {
        frames =
            (struct range){frames.end, scan->flat_group_count ? scan->flat_group_end[group] : 0};
        average_frames(profiles, STACK_FLATS, frames, has_counts ? scan->flat_value : 1,
                       flats + group * frame_size);
    }
    find_illuminated_bands(profiles, dark, flats);
    for (size_t projection = 0; projection < count; projection++) {
        const double position = group_count > 1 ? scan->flat_position[projection] : 0;
        const double *before = flats + (size_t)position * frame_size;
        const double *after = flats + (size_t)ceil(position) * frame_size;
        const double fraction = position - floor(position);
        const float *means = profiles->means[STACK_PROJECTIONS] + projection * frame_size;
        for (size_t i = 0; i < frame_size; i++) {
            const double response = before[i] + fraction * (after[i] - before[i]) - dark[i];
            const double transmission = (means[i] - dark[i]) * scan->flat_exposure / response;
            profiles->attenuation[projection * frame_size + i] =
                response > 0 && isfinite(transmission)
                    ? -logf((float)fmax(transmission, MIN_TRANSMISSION))
                    : NAN;
        }
    }
    free(dark);
    return true;
}
