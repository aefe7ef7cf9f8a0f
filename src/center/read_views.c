/* Reads frames and corrects them. Rows are averaged first, which leaves few logarithms to take. */
#include "center/search.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

constexpr int MAX_DARKS = 8;
constexpr int MAX_FLATS = 24;
constexpr int MIN_FLATS_PER_GROUP = 2;
constexpr int LINES_PER_TASK = 16;

constexpr size_t BATCH_BYTES = 128 * MEBIBYTE;
constexpr float MIN_TRANSMISSION = 1e-4f;
constexpr float MAX_ATTENUATION = 1e9f;
/* Lines with less than this fraction of the brightest line's flat are outside the beam. */
constexpr double MIN_BRIGHTNESS = 0.05;

bool image_stack_create(struct image_stack *images, const struct image_stack *shape, size_t count,
                        struct error *error)
{
    *images = *shape;
    images->count = count;
    images->values =
        allocate_array(count * shape->line_count, shape->column_count * sizeof(float), error);
    return images->values != nullptr;
}

struct bin_task {
    const struct scan *scan;
    enum stack_kind stack;
    const char *samples;
    struct image_stack *images;
    size_t first_line, line_count; /* counted through all images */
};

static bool bin_lines(void *user_data, size_t index, struct error *error)
{
    const struct bin_task *task = user_data;
    const struct scan *scan = task->scan;
    const size_t column_count = scan->column_count, row_count = task->images->rows_per_line;
    const size_t row_bytes = scan_get_row_bytes(scan, task->stack);
    float *sums = allocate_array(column_count, sizeof *sums, error);
    if (!sums)
        return false;
    const struct range lines =
        range_get_part((struct range){0, task->line_count}, LINES_PER_TASK, index);
    for (size_t line = lines.first; line < lines.end; line++) {
        memset(sums, 0, column_count * sizeof *sums);
        for (size_t row = line * row_count; row < (line + 1) * row_count; row++)
            dtype_accumulate_values(scan->stacks[task->stack].dtype,
                                    task->samples + row * row_bytes, column_count, sums);
        float *mean = image_stack_get_line(task->images, 0, task->first_line + line);
        for (size_t i = 0; i < column_count; i++)
            mean[i] = sums[scan->is_mirrored ? column_count - 1 - i : i] / (float)row_count;
    }
    free(sums);
    return true;
}

/* Fills each image from its frame. */
static bool read_frames(const struct center_search *search, enum stack_kind stack,
                        const size_t *frames, struct image_stack *images, struct error *error)
{
    const struct range rows = {images->first_row,
                               images->first_row + images->line_count * images->rows_per_line};
    const size_t frame_bytes = range_get_length(rows) * scan_get_row_bytes(search->scan, stack);
    const size_t batch_size = size_clamp(BATCH_BYTES / frame_bytes, 1, images->count);
    char *samples = allocate_array(batch_size, frame_bytes, error);
    bool ok = samples != nullptr;
    for (size_t first = 0; ok && first < images->count; first += batch_size) {
        const size_t count = size_min(batch_size, images->count - first);
        const struct frame_region region = {stack, index_list_from_array(frames + first, count),
                                            rows};
        struct bin_task task = {search->scan,
                                stack,
                                samples,
                                images,
                                first * images->line_count,
                                count * images->line_count};
        ok = frame_source_read(search->source, &region, samples, error) &&
             thread_pool_run(search->pool, divide_up(task.line_count, LINES_PER_TASK), bin_lines,
                             &task, error);
    }
    free(samples);
    return ok;
}

struct average_task {
    const struct image_stack *frames;
    float *mean;
};

static bool average_line(void *user_data, size_t line, struct error *)
{
    const struct average_task *task = user_data;
    const struct image_stack *frames = task->frames;
    float *mean = task->mean + line * frames->column_count;
    for (size_t frame = 0; frame < frames->count; frame++) {
        const float *values = image_stack_get_line(frames, frame, line);
        for (size_t i = 0; i < frames->column_count; i++)
            mean[i] += values[i] / (float)frames->count;
    }
    return true;
}

/* The mean of at most `max_count` frames from the middle of `frames`; `constant` if none. */
static bool read_reference(const struct center_search *search, enum stack_kind stack,
                           struct range frames, size_t max_count, double constant,
                           const struct image_stack *references, size_t image_index,
                           struct error *error)
{
    float *mean = image_stack_get_line(references, image_index, 0);
    const size_t count =
        size_min(range_get_length(frames),
                 search->max_reference_frames ? search->max_reference_frames : max_count);
    if (count == 0) {
        for (size_t i = 0; i < references->line_count * references->column_count; i++)
            mean[i] = (float)constant;
        return true;
    }
    size_t indices[MAX_FLATS];
    for (size_t i = 0; i < count; i++)
        indices[i] = frames.first + (range_get_length(frames) - count) / 2 + i;
    struct image_stack images;
    struct average_task task = {&images, mean};
    const bool ok = image_stack_create(&images, references, count, error) &&
                    read_frames(search, stack, indices, &images, error) &&
                    thread_pool_run(search->pool, images.line_count, average_line, &task, error);
    free(images.values);
    return ok;
}

struct correction {
    const struct center_search *search;
    const size_t *projections;
    struct image_stack *views;
    struct image_stack references; /* the dark, then the flat groups in use */
    size_t *image_by_group;        /* 0 if not in use */
    double *brightness;            /* by line, relative to the brightest */
};

static double get_flat_position(const struct correction *correction, size_t view)
{
    const struct scan *scan = correction->search->scan;
    return scan->flat_group_count > 1 ? scan->flat_position[correction->projections[view]] : 0;
}

static size_t assign_flat_images(struct correction *correction)
{
    size_t count = 0;
    for (size_t view = 0; view < correction->views->count; view++) {
        const double position = get_flat_position(correction, view);
        for (size_t group = (size_t)position; group <= (size_t)ceil(position); group++)
            if (correction->image_by_group[group] == 0)
                correction->image_by_group[group] = ++count;
    }
    return count;
}

static void measure_brightness(struct correction *correction)
{
    const struct image_stack *references = &correction->references;
    double max_brightness = 0;
    for (size_t line = 0; line < references->line_count; line++) {
        const float *dark = image_stack_get_line(references, 0, line);
        const float *flat = image_stack_get_line(references, 1, line);
        for (size_t i = 0; i < references->column_count; i++)
            if (isfinite(flat[i] - dark[i]))
                correction->brightness[line] += flat[i] - dark[i];
        max_brightness = fmax(max_brightness, correction->brightness[line]);
    }
    for (size_t line = 0; line < references->line_count; line++)
        correction->brightness[line] /= max_brightness;
}

static bool read_references(struct correction *correction, struct error *error)
{
    const struct center_search *search = correction->search;
    const struct scan *scan = search->scan;
    struct image_stack *references = &correction->references;
    const size_t group_count = size_max(scan->flat_group_count, 1);
    correction->image_by_group = allocate_array(group_count + 1, sizeof(size_t), error);
    correction->brightness = allocate_array(correction->views->line_count, sizeof(double), error);
    if (!correction->image_by_group || !correction->brightness)
        return false;
    const size_t used_group_count = assign_flat_images(correction);
    const size_t max_count =
        size_max(MAX_FLATS / size_max(used_group_count, 1), MIN_FLATS_PER_GROUP);
    const struct range darks = {0, scan->stacks[STACK_DARKS].frame_count};
    if (!image_stack_create(references, correction->views, 1 + used_group_count, error) ||
        !read_reference(search, STACK_DARKS, darks, MAX_DARKS, scan->dark_value, references, 0,
                        error))
        return false;
    struct range flats = {0, 0};
    for (size_t group = 0; group < group_count; group++) {
        flats = (struct range){flats.end, scan->flat_group_count ? scan->flat_group_end[group] : 0};
        const size_t image_index = correction->image_by_group[group];
        if (image_index && !read_reference(search, STACK_FLATS, flats, max_count, scan->flat_value,
                                           references, image_index, error))
            return false;
    }
    measure_brightness(correction);
    return true;
}

static void divide_by_flat(const struct correction *correction, size_t view, size_t line)
{
    const struct image_stack *references = &correction->references;
    const double position = get_flat_position(correction, view);
    const size_t *indices = correction->image_by_group;
    const float *dark = image_stack_get_line(references, 0, line);
    const float *before = image_stack_get_line(references, indices[(size_t)position], line);
    const float *after = image_stack_get_line(references, indices[(size_t)ceil(position)], line);
    const float fraction = (float)(position - floor(position));
    const float exposure = (float)correction->search->scan->flat_exposure;
    const bool is_illuminated = correction->brightness[line] >= MIN_BRIGHTNESS;
    float *values = image_stack_get_line(correction->views, view, line);
    for (size_t i = 0; i < references->column_count; i++) {
        const float response = before[i] + fraction * (after[i] - before[i]) - dark[i];
        values[i] =
            is_illuminated && response > 0 ? (values[i] - dark[i]) * exposure / response : NAN;
    }
}

static void interpolate_gaps(float *values, size_t count)
{
    for (size_t first = 0; first < count; first++) {
        size_t end = first;
        while (end < count && !(fabsf(values[end]) < MAX_ATTENUATION))
            end++;
        if (end == first)
            continue;
        const float after = end < count ? values[end] : first > 0 ? values[first - 1] : 0;
        const float before = first > 0 ? values[first - 1] : after;
        for (size_t i = first; i < end; i++)
            values[i] =
                before + (after - before) * (float)(i - first + 1) / (float)(end - first + 1);
        first = end;
    }
}

static bool correct_view(void *user_data, size_t view, struct error *)
{
    const struct correction *correction = user_data;
    const struct image_stack *views = correction->views;
    const enum signal_kind signal = correction->search->signal;
    const float beam_level =
        (float)scan_get_beam_level(correction->search->scan, correction->projections[view]);
    for (size_t line = 0; line < views->line_count; line++) {
        float *values = image_stack_get_line(views, view, line);
        if (signal == SIGNAL_COUNTS)
            divide_by_flat(correction, view, line);
        /* Opaque and dead pixels are both interpolated: either would outweigh the sample. */
        for (size_t i = 0; signal != SIGNAL_ATTENUATION && i < views->column_count; i++)
            values[i] = values[i] > MIN_TRANSMISSION ? -logf(values[i] / beam_level) : NAN;
        interpolate_gaps(values, views->column_count);
    }
    return true;
}

bool read_views(const struct center_search *search, const struct image_stack *shape,
                const size_t *projections, size_t count, struct image_stack *views,
                struct error *error)
{
    struct correction correction = {.search = search, .projections = projections, .views = views};
    const bool ok = image_stack_create(views, shape, count, error) &&
                    read_frames(search, STACK_PROJECTIONS, projections, views, error) &&
                    (search->signal != SIGNAL_COUNTS || read_references(&correction, error)) &&
                    thread_pool_run(search->pool, count, correct_view, &correction, error);
    free(correction.references.values);
    free(correction.image_by_group);
    free(correction.brightness);
    return ok;
}
