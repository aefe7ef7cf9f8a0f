/* What the preprocessing stages share: views of float frames, and pixel counters. */

/* With optional contraction, a pixel's bits could depend on its frame's index in a block. */
#pragma OPENCL FP_CONTRACT OFF

/* A work-item may take one pixel of this many frames, as a float8. */
#define FRAMES_PER_ITEM 8

#define MIN_TRANSMISSION 1e-30f

/* As in src/preprocess/image_view.h. */
struct image_view {
    global float *values;
    long origin, frame_stride, row_stride;
    int frame_count, first_row, end_row, column_count, takes_log;
};

#define IMAGE_VIEW_PARAMETERS(name)                                                                \
    global float *name##_values, long name##_origin, long name##_frame_stride,                     \
        long name##_row_stride, int name##_frame_count, int name##_first_row, int name##_end_row,  \
        int name##_column_count, int name##_takes_log

#define IMAGE_VIEW(name)                                                                           \
    {name##_values,    name##_origin,  name##_frame_stride, name##_row_stride, name##_frame_count, \
     name##_first_row, name##_end_row, name##_column_count, name##_takes_log}

/* Reflects an index beyond either end, without repeating the end. */
int reflect_index(int index, int first, int end)
{
    const int reflected = index < first ? 2 * first - index : min(index, 2 * (end - 1) - index);
    return clamp(reflected, first, end - 1);
}

global float *image_view_get_row(const struct image_view *view, int frame, int row)
{
    return view->values +
           (view->origin + frame * view->frame_stride + (row - view->first_row) * view->row_stride);
}

/* The margins ensure that only the detector's first and last rows are ever repeated. */
global float *image_view_get_nearest_row(const struct image_view *view, int frame, int row)
{
    return image_view_get_row(view, frame, clamp(row, view->first_row, view->end_row - 1));
}

void image_view_store(const struct image_view *view, int frame, int row, int column, float value)
{
    image_view_get_row(view, frame, row)[column] =
        view->takes_log ? -log(fmax(value, MIN_TRANSMISSION)) : value;
}

void image_view_store8(const struct image_view *view, int frame, int row, int column, float8 values)
{
    float stored[FRAMES_PER_ITEM];
    vstore8(view->takes_log ? -log(fmax(values, MIN_TRANSMISSION)) : values, 0, stored);
    global float *first = image_view_get_row(view, frame, row) + column;
#pragma unroll
    for (int i = 0; i < FRAMES_PER_ITEM; i++)
        if (frame + i < view->frame_count)
            first[i * view->frame_stride] = stored[i];
}

/* As in src/preprocess/image_view.h. Each bank holds a low and a high word for each counter. */
enum counter { COUNTER_REPAIRED, COUNTER_CLAMPED, COUNTER_OUTLIERS, COUNTER_KINDS };
#define COUNTER_BANK_COUNT 64

struct pixel_counters {
    global uint *buffer;
    int first_row, end_row;
};

#define PIXEL_COUNTERS_PARAMETERS global uint *counters, int first_counted_row, int end_counted_row
#define PIXEL_COUNTERS {counters, first_counted_row, end_counted_row}

void pixel_counters_add(const struct pixel_counters *pixel_counters, enum counter counter, int row,
                        uint pixel_count)
{
    if (pixel_count == 0 || row < pixel_counters->first_row || row >= pixel_counters->end_row)
        return;
    global uint *low_word =
        pixel_counters->buffer + 2 * (row % COUNTER_BANK_COUNT * COUNTER_KINDS + counter);
    if (atomic_add(low_word, pixel_count) > UINT_MAX - pixel_count)
        atomic_inc(low_word + 1);
}
