#include "output/preview.h"

#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* In image pixels. Sampling is part of the checkpoint log's format. */
constexpr int MAX_SECTION_WIDTH = 720;
constexpr int MAX_SECTION_DEPTH = 1024;
constexpr int MIN_SECTION_WIDTH = 360;
constexpr int MARGIN = 12;
constexpr int TEXT_ZOOM = 2;
constexpr int LINE_HEIGHT = CANVAS_TEXT_HEIGHT * TEXT_ZOOM + 6;
constexpr int BAR_HEIGHT = 6;
constexpr int CHARACTER_WIDTH = CANVAS_TEXT_WIDTH * TEXT_ZOOM;
constexpr int LABEL_BYTES = 96;

/* The samples are a row and a column of every z_step-th slice. All samples of the middle slice
 * are inserted at its position in that order. */
struct preview {
    const struct output_shape *shape;
    size_t step, z_step;         /* voxels for each sample */
    size_t width, height, depth; /* in samples */
    size_t middle_slice;
    float samples[];
};

static size_t count_samples_before(const struct preview *preview, size_t slice)
{
    return divide_up(slice, preview->z_step) * (preview->width + preview->height) +
           (slice > preview->middle_slice ? preview->width * preview->height : 0);
}

/* The middle slice's row and column, if they are sampled, precede it. */
static size_t get_middle_slice_offset(const struct preview *preview)
{
    return count_samples_before(preview, preview->middle_slice + 1) -
           preview->width * preview->height;
}

struct preview *preview_create(const struct output_shape *shape, struct error *error)
{
    const size_t step =
        divide_up(size_max(shape->row_count, shape->column_count), MAX_SECTION_WIDTH);
    const size_t z_step = size_max(step, divide_up(shape->slice_count, MAX_SECTION_DEPTH));
    const struct preview header = {.shape = shape,
                                   .step = step,
                                   .z_step = z_step,
                                   .width = divide_up(shape->column_count, step),
                                   .height = divide_up(shape->row_count, step),
                                   .depth = divide_up(shape->slice_count, z_step),
                                   .middle_slice = shape->slice_count / 2};
    struct preview *preview = allocate_array(
        1, sizeof header + count_samples_before(&header, shape->slice_count) * sizeof(float),
        error);
    if (preview)
        *preview = header;
    return preview;
}

void preview_destroy(struct preview *preview)
{
    free(preview);
}

static float get_voxel(enum voxel_type type, const void *voxels, size_t index)
{
    if (type == VOXEL_FLOAT32)
        return ((const float *)voxels)[index];
    return type == VOXEL_UINT16 ? (float)((const uint16_t *)voxels)[index]
                                : (float)((const uint8_t *)voxels)[index];
}

/* The mean value of the square of voxels at sample (x, y). */
static float compute_sample(const struct preview *preview, const void *voxels, size_t x, size_t y)
{
    const struct output_shape *shape = preview->shape;
    const struct range rows = range_get_part((struct range){0, shape->row_count}, preview->step, y);
    const struct range columns =
        range_get_part((struct range){0, shape->column_count}, preview->step, x);
    double sum = 0;
    for (size_t row = rows.first; row < rows.end; row++)
        for (size_t column = columns.first; column < columns.end; column++)
            sum += get_voxel(shape->type, voxels, row * shape->column_count + column);
    const struct calibration calibration = output_shape_get_calibration(shape);
    const double mean = sum / (double)(range_get_length(rows) * range_get_length(columns));
    return (float)(mean * calibration.scaling + calibration.offset);
}

void preview_sample_slice(struct preview *preview, size_t slice, const void *voxels)
{
    float *next = preview->samples + count_samples_before(preview, slice);
    if (slice % preview->z_step == 0) {
        for (size_t x = 0; x < preview->width; x++)
            *next++ = compute_sample(preview, voxels, x, preview->height / 2);
        for (size_t y = 0; y < preview->height; y++)
            *next++ = compute_sample(preview, voxels, preview->width / 2, y);
    }
    if (slice == preview->middle_slice)
        for (size_t y = 0; y < preview->height; y++)
            for (size_t x = 0; x < preview->width; x++)
                *next++ = compute_sample(preview, voxels, x, y);
}

float *preview_get_samples(struct preview *preview, struct range slices, size_t *sample_count)
{
    const size_t first = count_samples_before(preview, slices.first);
    *sample_count = count_samples_before(preview, slices.end) - first;
    return preview->samples + first;
}

struct grey_range preview_get_display_range(const struct preview *preview)
{
    return grey_range_estimate(preview->samples,
                               count_samples_before(preview, preview->shape->slice_count));
}

struct preview_renderer {
    struct canvas *canvas;
    const struct preview *preview;
    struct grey_range range;
    size_t zoom;
};

static void draw_label(const struct preview_renderer *renderer, size_t x, size_t y,
                       const char *text)
{
    canvas_draw_text(renderer->canvas, x, y, text, TEXT_ZOOM, COLOR_WHITE);
}

/* `sample_range` selects the row or the column within each slice's samples. */
static void draw_vertical_section(const struct preview_renderer *renderer, size_t x, size_t y,
                                  struct range sample_range)
{
    const struct preview *preview = renderer->preview;
    for (size_t z = 0; z < preview->depth; z++) {
        const float *line = preview->samples + count_samples_before(preview, z * preview->z_step);
        const struct grey_image image = {line + sample_range.first, range_get_length(sample_range),
                                         1, 0};
        canvas_draw_image(renderer->canvas, x, y + z * renderer->zoom, &image, renderer->range,
                          renderer->zoom);
    }
}

/* The largest of 1, 2 and 5 times a power of ten that does not exceed `max_length`. */
static double round_length_down(double max_length)
{
    const double decade = pow(10, floor(log10(max_length)));
    return decade * (max_length >= 5 * decade ? 5 : max_length >= 2 * decade ? 2 : 1);
}

static void draw_scale_bar(const struct preview_renderer *renderer,
                           const struct recon_params *params, size_t x, size_t y)
{
    const double voxel_size = output_get_voxel_size(params),
                 max_bar_pixels = MIN_SECTION_WIDTH / 2.0;
    const double length_per_pixel =
        (voxel_size > 0 ? voxel_size : (double)params->geometry.binning) *
        (double)renderer->preview->step / (double)renderer->zoom;
    const double length = round_length_down(max_bar_pixels * length_per_pixel);
    const size_t bar_pixels = (size_t)lround(length / length_per_pixel);
    const bool is_in_millimetres = voxel_size > 0 && length >= 1000;
    char text[LABEL_BYTES];
    text_format(text, sizeof text, "%g %s", is_in_millimetres ? length / 1000 : length,
                is_in_millimetres ? "mm"
                : voxel_size > 0  ? "um"
                                  : "pixels");
    canvas_fill_box(renderer->canvas, (struct box){x, y + BAR_HEIGHT, bar_pixels, BAR_HEIGHT},
                    COLOR_ORANGE);
    draw_label(renderer, x + bar_pixels + MARGIN, y, text);
}

constexpr int SECTION_COUNT = 3;

/* Positions are indices into the volume. */
static void format_section_labels(const struct preview *preview,
                                  char labels[SECTION_COUNT][LABEL_BYTES])
{
    const size_t step = preview->step;
    const char *suffix = preview->z_step > step ? ", z squeezed" : "";
    text_format(labels[0], LABEL_BYTES, "xy at z=%zu", preview->middle_slice);
    text_format(labels[1], LABEL_BYTES, "xz at y=%zu%s", preview->height / 2 * step, suffix);
    text_format(labels[2], LABEL_BYTES, "yz at x=%zu%s", preview->width / 2 * step, suffix);
}

/* The vertical sections of a flat volume go below the slice, those of a tall one beside it. */
static void lay_out_sections(const struct preview *preview, size_t zoom,
                             struct box boxes[SECTION_COUNT])
{
    const size_t width = preview->width * zoom, height = preview->height * zoom;
    const size_t depth = preview->depth * zoom;
    boxes[0] = (struct box){MARGIN, MARGIN + LINE_HEIGHT, width, height};
    boxes[1] = (struct box){.width = width, .height = depth};
    boxes[2] = (struct box){.width = height, .height = depth};
    const bool is_flat = 4 * depth < height;
    for (size_t i = 1; i < SECTION_COUNT; i++) {
        const struct box *previous = &boxes[i - 1];
        boxes[i].x =
            previous->x + (is_flat ? 0 : size_max(previous->width, MIN_SECTION_WIDTH) + MARGIN);
        boxes[i].y = previous->y + (is_flat ? previous->height + MARGIN + LINE_HEIGHT : 0);
    }
}

bool preview_save(const struct preview *preview, const struct recon_params *params,
                  struct grey_range range, const char *path, struct error *error)
{
    const size_t max_extent = size_max(size_max(preview->width, preview->height), preview->depth);
    struct preview_renderer renderer = {nullptr, preview, range,
                                        divide_up(MIN_SECTION_WIDTH, max_extent)};
    struct box boxes[SECTION_COUNT];
    lay_out_sections(preview, renderer.zoom, boxes);
    char labels[SECTION_COUNT][LABEL_BYTES], legend[LABEL_BYTES];
    format_section_labels(preview, labels);
    text_format(legend, sizeof legend, "centre %.2f, grey %.3g to %.3g %s", params->resolved.center,
                range.low, range.high, output_get_value_unit(params));

    size_t right = MARGIN + strlen(legend) * CHARACTER_WIDTH, bottom = 0;
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        right = size_max(right, boxes[i].x + size_max(boxes[i].width, MIN_SECTION_WIDTH));
        bottom = size_max(bottom, boxes[i].y + boxes[i].height + MARGIN);
    }
    renderer.canvas =
        canvas_create(right + MARGIN, bottom + LINE_HEIGHT + LINE_HEIGHT + MARGIN / 2, error);
    if (!renderer.canvas)
        return false;

    const size_t width = preview->width, height = preview->height;
    const struct grey_image middle_image = {preview->samples + get_middle_slice_offset(preview),
                                            width, height, width};
    canvas_draw_image(renderer.canvas, boxes[0].x, boxes[0].y, &middle_image, range, renderer.zoom);
    draw_vertical_section(&renderer, boxes[1].x, boxes[1].y, (struct range){0, width});
    draw_vertical_section(&renderer, boxes[2].x, boxes[2].y, (struct range){width, width + height});
    for (size_t i = 0; i < SECTION_COUNT; i++)
        draw_label(&renderer, boxes[i].x, boxes[i].y - LINE_HEIGHT, labels[i]);
    draw_scale_bar(&renderer, params, MARGIN, bottom);
    draw_label(&renderer, MARGIN, bottom + LINE_HEIGHT, legend);
    const bool ok = canvas_save(renderer.canvas, path, error);
    canvas_destroy(renderer.canvas);
    return ok;
}
