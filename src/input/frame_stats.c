#include "input/frame_stats.h"

#include "input/file_source.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

constexpr int SAMPLED_PIXEL_COUNT = 2048;

void frame_stats_merge(struct frame_stats *stats, struct frame_stats part)
{
    stats->sum += part.sum;
    stats->count += part.count;
    stats->has_data |= part.has_data;
}

static struct frame_stats measure_pixels(const struct frame *frame, const char *pixels,
                                         size_t pixel_count, size_t stride)
{
    const struct dtype dtype = frame->dataset->dtype;
    const struct h5_array *array = frame->dataset->array;
    const double fill_value = array ? dtype_decode(dtype, array->fill) : 0;
    const bool is_uniform =
        memcmp(pixels, pixels + dtype.bytes, (pixel_count - 1) * dtype.bytes) == 0;
    const size_t step = is_uniform ? pixel_count : stride;
    struct frame_stats stats = {};
    for (size_t i = 0; i < pixel_count; i += step) {
        const double value = dtype_decode(dtype, pixels + i * dtype.bytes);
        if (!isfinite(value))
            continue;
        const double weight = (double)size_min(step, pixel_count - i);
        stats.sum += weight * value;
        stats.count += weight;
        stats.has_data |= value != 0 && value != fill_value;
    }
    return stats;
}

void frame_stats_add_pixels(struct frame_stats *stats, const struct frame *frame,
                            const char *pixels, size_t pixel_count, size_t stride)
{
    frame_stats_merge(stats, measure_pixels(frame, pixels, pixel_count, stride));
}

struct stats_accumulator {
    const struct frame_list *list;
    struct index_list frames;
    struct frame_stats *stats;
    pthread_mutex_t lock; /* for `stats` */
};

static bool accumulate_rows(void *user_data, size_t position, struct range rows, const char *pixels,
                            struct error *)
{
    struct stats_accumulator *accumulator = user_data;
    const struct frame *frame =
        &accumulator->list->frames[index_list_get(accumulator->frames, position)];
    const size_t pixel_count = range_get_length(rows) * accumulator->list->column_count;
    struct frame_stats part =
        measure_pixels(frame, pixels, pixel_count, (pixel_count / SAMPLED_PIXEL_COUNT) | 1);
    if (!part.has_data)
        part = measure_pixels(frame, pixels, pixel_count, 1);
    pthread_mutex_lock(&accumulator->lock);
    frame_stats_merge(&accumulator->stats[position], part);
    pthread_mutex_unlock(&accumulator->lock);
    return true;
}

bool frame_stats_add_frames(struct frame_stats *stats, const struct scan_reader *reader,
                            enum stack_kind stack, struct index_list frames, struct error *error)
{
    const struct frame_list *list = &reader->lists[stack];
    struct stats_accumulator accumulator = {list, frames, stats, PTHREAD_MUTEX_INITIALIZER};
    struct read_request request = file_source_create_request(reader, stack, frames);
    request.rows = &(struct range){0, list->row_count};
    request.row_range_count = 1;
    request.consume = accumulate_rows;
    request.user_data = &accumulator;
    return read_request_run(&request, error);
}
