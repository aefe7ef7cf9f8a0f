#include "driver/contact_sheet.h"

#include "base/text.h"
#include "base/thread_pool.h"
#include "center/sharpness.h"
#include "comm/comm.h"
#include "image/canvas.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

constexpr int CROP_SIZE = 96;
constexpr int CELL_SIZE = CROP_SIZE / 3;
constexpr int SMALL_CROP_SIZE = 64;
constexpr int MAX_LARGE_CROPS = 64;
constexpr int GAP = 6;
constexpr int TEXT_ZOOM = 2;
constexpr int LABEL_HEIGHT = TEXT_ZOOM * CANVAS_TEXT_HEIGHT + 4;
constexpr int BAR_HEIGHT = 4;

struct contact_sheet {
    const struct context *context;
    size_t slice_count, width, height;
    struct disc disc; /* the part that is scored */
    struct box crop;
    bool has_crop;
    size_t sharpest;
    double *scores;
    float *crops; /* [slice][y][x] */
};

/* Where rays leave the detector, a slice has false edges. */
static void choose_disc(struct contact_sheet *sheet, const struct geometry *geometry)
{
    const double middle = ((double)geometry->column_count - 1) / 2;
    const double offset = fabs(geometry_bin_coordinate(geometry, geometry->center) - middle);
    const double radius =
        geometry->is_extended ? middle + offset : fmax(middle - offset, middle / 2);
    const double axis = ((double)geometry->grid.slice_size - 1) / 2;
    sheet->disc = (struct disc){axis - (double)geometry->grid.x.first,
                                axis - (double)geometry->grid.y.first, 0.96 * radius};
    const struct image slice = {nullptr, sheet->width, sheet->height, sheet->disc};
    if (range_get_length(image_get_scored_columns(&slice, sheet->height / 2)) < sheet->width / 4)
        sheet->disc.radius = INFINITY;
}

struct contact_sheet *contact_sheet_create(const struct context *context,
                                           const struct geometry *geometry, size_t slice_count,
                                           struct error *error)
{
    struct contact_sheet *sheet = allocate_array(1, sizeof *sheet, error);
    if (!sheet)
        return nullptr;
    sheet->context = context;
    sheet->slice_count = slice_count;
    sheet->width = range_get_length(geometry->grid.x);
    sheet->height = range_get_length(geometry->grid.y);
    const size_t crop = slice_count > MAX_LARGE_CROPS ? SMALL_CROP_SIZE : CROP_SIZE;
    sheet->crop.width = size_min(crop, sheet->width);
    sheet->crop.height = size_min(crop, sheet->height);
    choose_disc(sheet, geometry);
    sheet->scores = allocate_array(slice_count, sizeof *sheet->scores, error);
    sheet->crops =
        allocate_array(slice_count * sheet->crop.width * sheet->crop.height, sizeof(float), error);
    if (sheet->scores && sheet->crops)
        return sheet;
    contact_sheet_destroy(sheet);
    return nullptr;
}

void contact_sheet_destroy(struct contact_sheet *sheet)
{
    if (!sheet)
        return;
    free(sheet->scores);
    free(sheet->crops);
    free(sheet);
}

struct gradient_map {
    struct image slice;
    size_t column_count, row_count;
    struct gradients *cells; /* [down][across] */
};

static bool measure_cell_row(void *user_data, size_t row, struct error *)
{
    const struct gradient_map *map = user_data;
    const struct image *slice = &map->slice;
    for (size_t i = 0; i < map->column_count; i++)
        map->cells[row * map->column_count + i] = image_sum_gradients(
            slice, range_get_part((struct range){0, slice->width}, CELL_SIZE, i),
            range_get_part((struct range){0, slice->height}, CELL_SIZE, row));
    return true;
}

/* `map->cells` is for free(). */
static bool gradient_map_create(struct thread_pool *pool, struct gradient_map *map,
                                struct image slice, struct error *error)
{
    *map = (struct gradient_map){slice, divide_up(slice.width, CELL_SIZE),
                                 divide_up(slice.height, CELL_SIZE), nullptr};
    map->cells = allocate_array(map->row_count * map->column_count, sizeof *map->cells, error);
    return map->cells && thread_pool_run(pool, map->row_count, measure_cell_row, map, error);
}

static struct image get_slice_image(const struct contact_sheet *sheet, const struct slab *slab,
                                    size_t index)
{
    const float *voxels = slab->voxels;
    return (struct image){voxels + index * sheet->width * sheet->height, sheet->width,
                          sheet->height, sheet->disc};
}

/* Prefers several features to one strong edge, and avoids the axis, where rings are dense. */
static double score_cell(const struct gradient_map *map, size_t column, size_t row)
{
    double score = 0;
    for (size_t y = row ? row - 1 : 0; y < size_min(row + 2, map->row_count); y++)
        for (size_t x = column ? column - 1 : 0; x < size_min(column + 2, map->column_count); x++)
            score += sqrt(map->cells[y * map->column_count + x].sum);
    const double from_axis = hypot(((double)column + 0.5) * CELL_SIZE - map->slice.disc.x,
                                   ((double)row + 0.5) * CELL_SIZE - map->slice.disc.y);
    return from_axis < CROP_SIZE / 2.0 ? 0.8 * score : score;
}

static size_t get_crop_start(size_t cell, size_t length, size_t limit)
{
    return size_min(size_max(cell * CELL_SIZE + CELL_SIZE / 2, length / 2) - length / 2,
                    limit - length);
}

bool contact_sheet_choose_crop(struct contact_sheet *sheet, const struct slab *slab,
                               struct error *error)
{
    if (sheet->has_crop)
        return true;
    size_t corner[2] = {0, 0};
    bool ok = true;
    if (slab->range.first == 0 && slab->range.end > 0) {
        struct gradient_map map;
        ok =
            gradient_map_create(sheet->context->pool, &map, get_slice_image(sheet, slab, 0), error);
        double max_score = -1;
        for (size_t row = 0; ok && row < map.row_count; row++)
            for (size_t column = 0; column < map.column_count; column++) {
                const double score = score_cell(&map, column, row);
                if (score > max_score) {
                    max_score = score;
                    corner[0] = get_crop_start(column, sheet->crop.width, sheet->width);
                    corner[1] = get_crop_start(row, sheet->crop.height, sheet->height);
                }
            }
        free(map.cells);
    }
    comm_allreduce_sizes(sheet->context->comm, REDUCE_MAX, corner, COUNT_OF(corner));
    sheet->crop.x = corner[0];
    sheet->crop.y = corner[1];
    sheet->has_crop = true;
    return comm_sync_error(sheet->context->comm, ok, error);
}

static float *get_crop(const struct contact_sheet *sheet, size_t slice)
{
    return sheet->crops + slice * sheet->crop.width * sheet->crop.height;
}

bool contact_sheet_add(struct contact_sheet *sheet, const struct slab *slab, struct error *error)
{
    const struct box crop = sheet->crop;
    for (size_t i = 0; i < range_get_length(slab->range); i++) {
        const struct image slice = get_slice_image(sheet, slab, i);
        if (!image_compute_sharpness(sheet->context->pool, &slice,
                                     &sheet->scores[slab->range.first + i], error))
            return false;
        const float *corner = slice.values + crop.y * sheet->width + crop.x;
        float *destination = get_crop(sheet, slab->range.first + i);
        for (size_t pixel = 0; pixel < crop.width * crop.height; pixel++)
            destination[pixel] = corner[pixel / crop.width * sheet->width + pixel % crop.width];
    }
    return true;
}

size_t contact_sheet_gather(struct contact_sheet *sheet)
{
    comm_allreduce_or(sheet->context->comm, sheet->scores,
                      sheet->slice_count * sizeof *sheet->scores);
    comm_allreduce_or(sheet->context->comm, sheet->crops,
                      sheet->slice_count * sheet->crop.width * sheet->crop.height * sizeof(float));
    for (size_t i = 0; i < sheet->slice_count; i++)
        if (sheet->scores[i] > sheet->scores[sheet->sharpest])
            sheet->sharpest = i;
    return sheet->sharpest;
}

const double *contact_sheet_get_scores(const struct contact_sheet *sheet)
{
    return sheet->scores;
}

struct sheet_layout {
    size_t zoom, column_count, width, height; /* width and height are of one image */
    struct grey_range greys;
    double min_score;
};

static struct sheet_layout compute_layout(const struct contact_sheet *sheet)
{
    const struct box crop = sheet->crop;
    struct sheet_layout layout = {
        .zoom = (sheet->slice_count <= 25 ? 3 : 2) *
                size_max(SMALL_CROP_SIZE / size_max(crop.width, crop.height), 1),
        .column_count = (size_t)ceil(sqrt((double)sheet->slice_count)),
        .greys = grey_range_estimate(get_crop(sheet, sheet->sharpest), crop.width * crop.height),
        .min_score = INFINITY};
    layout.width = size_max(layout.zoom * crop.width, 2 * SMALL_CROP_SIZE);
    layout.height = layout.zoom * crop.height;
    for (size_t i = 0; i < sheet->slice_count; i++)
        layout.min_score = fmin(layout.min_score, sheet->scores[i]);
    return layout;
}

static struct box get_image_box(const struct sheet_layout *layout, size_t slice)
{
    const size_t pitch = LABEL_HEIGHT + layout->height + BAR_HEIGHT + 2 * GAP;
    return (struct box){GAP + slice % layout->column_count * (layout->width + GAP),
                        2 * (GAP + LABEL_HEIGHT) + slice / layout->column_count * pitch,
                        layout->width, layout->height};
}

static void draw_slice(struct canvas *canvas, const struct contact_sheet *sheet,
                       const struct sheet_layout *layout, size_t slice,
                       const struct slice_labels *labels)
{
    const struct box box = get_image_box(layout, slice);
    const bool is_sharpest = slice == sheet->sharpest;
    const enum color ink = is_sharpest ? COLOR_ORANGE : COLOR_WHITE;
    const struct grey_image image = {get_crop(sheet, slice), sheet->crop.width, sheet->crop.height,
                                     sheet->crop.width};
    char text[32];
    text_format(text, sizeof text, "%.9g", labels->values[slice]);
    canvas_draw_text(canvas, box.x, box.y - LABEL_HEIGHT,
                     labels->texts ? labels->texts[slice] : text, TEXT_ZOOM, ink);
    canvas_draw_image(canvas, box.x, box.y, &image, layout->greys, layout->zoom);
    const double span = sheet->scores[sheet->sharpest] - layout->min_score;
    const double fraction = span > 0 ? (sheet->scores[slice] - layout->min_score) / span : 1;
    canvas_fill_box(canvas,
                    (struct box){box.x, box.y + box.height + BAR_HEIGHT,
                                 (size_t)(fraction * (double)box.width), BAR_HEIGHT},
                    ink);
    if (is_sharpest)
        canvas_draw_outline(canvas,
                            (struct box){box.x - 3, box.y - 3, box.width + 6, box.height + 6}, 3,
                            COLOR_ORANGE);
}

bool contact_sheet_save(const struct contact_sheet *sheet, const char *title,
                        const struct slice_labels *labels, const char *path, struct error *error)
{
    const struct sheet_layout layout = compute_layout(sheet);
    const struct box last = get_image_box(&layout, sheet->slice_count - 1);
    char heading[256];
    text_format(heading, sizeof heading, "%s, x %zu, y %zu (bars: sharpness)", title, sheet->crop.x,
                sheet->crop.y);
    const size_t width = size_max(layout.column_count * (layout.width + GAP),
                                  strlen(heading) * TEXT_ZOOM * CANVAS_TEXT_WIDTH + GAP);
    struct canvas *canvas =
        canvas_create(GAP + width, last.y + last.height + 2 * BAR_HEIGHT + GAP, error);
    if (!canvas)
        return false;
    canvas_draw_text(canvas, GAP, GAP, heading, TEXT_ZOOM, COLOR_WHITE);
    for (size_t slice = 0; slice < sheet->slice_count; slice++)
        draw_slice(canvas, sheet, &layout, slice, labels);
    const bool ok = canvas_save(canvas, path, error);
    canvas_destroy(canvas);
    return ok;
}
