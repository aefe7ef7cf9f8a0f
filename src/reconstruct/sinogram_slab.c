#include "reconstruct/sinogram_slab.h"

#include <math.h>
#include <stdlib.h>

/* Centres are rounded to this many steps per column, so that 296.1 and 297.1 have the same
 * fraction. */
constexpr int CENTER_FRACTION_COUNT = 1 << 14;

static double round_center(const struct geometry *geometry, double detector_column)
{
    return round(geometry_bin_coordinate(geometry, detector_column) * CENTER_FRACTION_COUNT) /
           CENTER_FRACTION_COUNT;
}

size_t count_center_fractions(const struct geometry *geometry,
                              const struct slice_selection *selection)
{
    bool is_present[CENTER_FRACTION_COUNT] = {};
    size_t count = 0;
    for (size_t i = 0; selection->centers && i < selection->outputs.end; i++) {
        const double center = round_center(geometry, selection->centers[i]);
        const size_t fraction = (size_t)((center - floor(center)) * CENTER_FRACTION_COUNT);
        count += !is_present[fraction];
        is_present[fraction] = true;
    }
    return size_max(count, 1);
}

static int compare_fractions(const void *left, const void *right)
{
    const struct slice_entry *a = left, *b = right;
    if (a->center_fraction != b->center_fraction)
        return a->center_fraction < b->center_fraction ? -1 : 1;
    return a->output_index - b->output_index;
}

/* Both halves of a rotation measure the columns within this distance of the axis. Its sign is that
 * of the side that the detector extends to. */
static double get_overlap_half_width(const struct geometry *geometry, double center)
{
    const double left = center + geometry->min_shift;
    const double right = (double)geometry->column_count - 1 - center - geometry->max_shift;
    return copysign(fmax(fmin(left, right), 0.5), right - left);
}

/* Without `centers`, consecutive sinograms at the geometry's centre. */
static void write_tables(struct sinogram_slab *slab, size_t count, const double *centers)
{
    struct slice_entry *entries = slab->entries;
    for (size_t i = 0; i < count; i++) {
        const double center =
            round_center(slab->geometry, centers ? centers[i] : slab->geometry->center);
        entries[i] = (struct slice_entry){centers ? 0 : (int32_t)i, (int32_t)i,
                                          (int32_t)floor(center), (float)(center - floor(center))};
    }
    qsort(entries, count, sizeof *entries, compare_fractions);
    for (size_t i = 0; i < count; i++) {
        const double center = entries[i].center_integer + (double)entries[i].center_fraction;
        slab->overlaps[i] = (float)(1 / get_overlap_half_width(slab->geometry, center));
    }
    buffer_write(slab->entry_table, 0, count * sizeof *entries, entries);
    buffer_write(slab->overlap_table, 0, count * sizeof(float), slab->overlaps);
}

void sinogram_slab_create(struct sinogram_slab *slab, struct workspace *workspace,
                          const struct geometry *geometry, const struct slice_selection *selection,
                          const struct method_limits *limits)
{
    const size_t count = limits->max_batch_size;
    const size_t sinogram_bytes =
        geometry->projection_count * geometry->column_count * sizeof(float);
    *slab = (struct sinogram_slab){
        .geometry = geometry,
        .selection = selection,
        .entries = workspace_allocate(workspace, count, sizeof(struct slice_entry)),
        .overlaps = workspace_allocate(workspace, count, sizeof(float)),
        .sinograms =
            buffer_create(workspace, size_multiply(limits->max_row_count, sinogram_bytes), nullptr),
        .entry_table = buffer_create(workspace, count * sizeof(struct slice_entry), nullptr),
    };
    if (geometry->is_extended)
        slab->overlap_table = buffer_create(workspace, count * sizeof(float), nullptr);
    if (workspace_is_live(workspace))
        write_tables(slab, count, nullptr);
}

static struct range get_rows(const struct sinogram_slab *slab, struct range outputs)
{
    const struct range slices = slice_selection_get_bounds(slab->selection, outputs);
    return geometry_get_footprint(slab->geometry, slices).rows;
}

struct image_view sinogram_slab_begin(struct sinogram_slab *slab, struct range outputs)
{
    const struct geometry *geometry = slab->geometry;
    slab->rows = get_rows(slab, outputs);
    return (struct image_view){.buffer = slab->sinograms,
                               .frame_stride = geometry->column_count,
                               .row_stride = geometry->projection_count * geometry->column_count,
                               .frame_count = geometry->projection_count,
                               .rows = slab->rows,
                               .column_count = geometry->column_count};
}

struct slice_group sinogram_slab_select_batch(struct sinogram_slab *slab, struct range outputs)
{
    if (slab->selection->centers)
        write_tables(slab, range_get_length(outputs), slab->selection->centers + outputs.first);
    return (struct slice_group){.sinograms = slab->sinograms,
                                .entries = slab->entry_table,
                                .overlaps = slab->overlap_table,
                                .first_sinogram = get_rows(slab, outputs).first - slab->rows.first,
                                .count = range_get_length(outputs)};
}
