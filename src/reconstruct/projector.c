#include "reconstruct/projector.h"

#include "base/text.h"

#include <math.h>

/* A window must hold the tile's diagonal, and the bins that a work-item reads past it. */
static const struct projector_kernel kernels[] = {
    [KERNEL_TENSOR] = {"tensor", "-DHALF -DPATCHES_X=2 -DPATCHES_Y=2", 8, 16, 64, 32, 24, 4, 42,
                       256},
    [KERNEL_LOCAL] = {"local", "", 16, 16, 16, 32, 32, 8, 50, 256},
    [KERNEL_VECTOR] = {"vector", "", 16, 16, 16, 32, 32, 8, 48, 1},
};

constexpr int PACK_GROUP_SIZE = 128;
constexpr int PEAK_GROUP_SIZE = 256; /* as in pack.cl */
constexpr int PEAK_SAMPLES_PER_ITEM = 32;

/* Mirrors backproject.cl. */
struct projection {
    int32_t step[2];
    int64_t offset;
};

const struct projector_kernel *projector_select_kernel(const struct job *job,
                                                       const struct device_traits *traits)
{
    const bool allows_tensor =
        traits->has_tensor_cores && job->reconstruction.precision == PRECISION_MIXED;
    if (job->device.kernel == KERNEL_AUTO)
        return &kernels[allows_tensor    ? KERNEL_TENSOR
                        : traits->is_cpu ? KERNEL_VECTOR
                                         : KERNEL_LOCAL];
    return job->device.kernel != KERNEL_TENSOR || allows_tensor ? &kernels[job->device.kernel]
                                                                : nullptr;
}

/* The maximum distance from the axis of whole tiles that cover `pixels`. */
static double get_max_offset(const struct volume_grid *grid, struct range pixels, size_t tile_size)
{
    const double first = (double)volume_grid_get_doubled_offset(grid, pixels.first) / 2;
    return fmax(fabs(first), fabs(first + (double)round_up(range_get_length(pixels), tile_size)));
}

static void select_bins(struct projector *projector)
{
    const struct geometry *geometry = projector->geometry;
    const struct volume_grid *grid = &geometry->grid;
    const double radius = hypot(get_max_offset(grid, grid->x, projector->kernel->tile_width),
                                get_max_offset(grid, grid->y, projector->kernel->tile_height)) +
                          fmax(-geometry->min_shift, geometry->max_shift);
    projector->axis_bin = (size_t)radius + 4;
    projector->bin_count = round_up(2 * projector->axis_bin + projector->kernel->window_size, 8);
}

/* Padding projections have weight 0. The other weights are at most 1, to stay within the range of
 * half precision. */
static void create_tables(struct projector *projector, struct workspace *workspace)
{
    const struct geometry *geometry = projector->geometry;
    const size_t count = projector->padded_projection_count;
    struct projection *projections = workspace_allocate(workspace, count, sizeof *projections);
    float *weights = workspace_allocate(workspace, count, sizeof *weights);
    if (workspace_is_live(workspace)) {
        for (size_t i = 0; i < geometry->projection_count; i++)
            projector->scale = fmax(projector->scale, geometry->weights[i]);
        for (size_t i = 0; i < count; i++) {
            const size_t index = size_min(i, geometry->projection_count - 1);
            const double angle = geometry->angles[index];
            projections[i] = (struct projection){
                {(int32_t)lround(cos(angle) * 0x1p30), (int32_t)lround(-sin(angle) * 0x1p30)},
                llround(geometry->shifts[index] * 0x1p31) + ((int64_t)projector->axis_bin << 31)};
            weights[i] = i == index ? (float)(geometry->weights[i] / projector->scale) : 0;
        }
    }
    projector->projections = buffer_create(workspace, count * sizeof *projections, projections);
    projector->weights = buffer_create(workspace, count * sizeof *weights, weights);
}

void projector_create(struct projector *projector, struct workspace *workspace,
                      const struct recon_params *params, size_t slice_count, const char *files)
{
    static const int positions_per_bin[] = {[INTERPOLATION_OVERSAMPLED] = 4,
                                            [INTERPOLATION_NEAREST] = 1};
    const struct projector_kernel *kernel =
        projector_select_kernel(params->job, workspace_get_traits(workspace));
    const bool is_half_precision = kernel == &kernels[KERNEL_TENSOR];
    const size_t group_slice_count = size_clamp(round_up_to_power_of_two(slice_count),
                                                kernel->min_slice_count, kernel->max_slice_count);
    *projector = (struct projector){
        .geometry = &params->geometry,
        .kernel = kernel,
        .max_slice_count = round_up(slice_count, group_slice_count),
        .group_slice_count = group_slice_count,
        .padded_projection_count = round_up(params->geometry.projection_count, kernel->stage_size),
    };
    select_bins(projector);
    create_tables(projector, workspace);

    text_format(projector->options, sizeof projector->options,
                "%s -DLANES=%zu -DSLICES=%zu -DTILE_X=%zu -DTILE_Y=%zu -DSTAGE=%zu -DWINDOW=%zu "
                "-DSNAP=%d",
                kernel->options, kernel->lane_count, group_slice_count, kernel->tile_width,
                kernel->tile_height, kernel->stage_size, kernel->window_size,
                positions_per_bin[params->job->reconstruction.interpolation]);
    projector->pack_rows = kernel_create(workspace, files, projector->options, "pack_rows");
    projector->backproject = kernel_create(workspace, files, projector->options, "backproject");
    if (is_half_precision)
        projector->find_peaks = kernel_create(workspace, files, projector->options, "find_peaks");

    const size_t row_count = projector->max_slice_count * projector->padded_projection_count;
    projector->peaks =
        buffer_create(workspace, projector->max_slice_count * sizeof(uint32_t), nullptr);
    projector->packed = buffer_create(
        workspace, row_count * projector->bin_count * (is_half_precision ? 2 : 4), nullptr);
}

void projector_begin(const struct projector *projector, const struct slice_group *group)
{
    if (!projector->find_peaks)
        return;
    const size_t sample_count =
        projector->geometry->projection_count * projector->geometry->column_count;
    buffer_clear(projector->peaks);
    kernel_launch(projector->find_peaks,
                  (struct grid){{divide_up(sample_count, PEAK_SAMPLES_PER_ITEM), group->count},
                                {PEAK_GROUP_SIZE, 1}},
                  ARGUMENTS(BUFFER(group->sinograms), INT(group->first_sinogram),
                            LONG(sample_count), BUFFER(group->entries), INT(group->first_entry),
                            BUFFER(projector->peaks)));
}

void projector_pack(const struct projector *projector, const struct paired_rows *rows,
                    const struct slice_group *lanes, size_t first_slice)
{
    kernel_launch(projector->pack_rows,
                  (struct grid){{projector->bin_count, rows->pair_count}, {PACK_GROUP_SIZE, 1}},
                  ARGUMENTS(BUFFER(rows->buffer), INT(rows->length), INT(rows->first_pair),
                            INT(first_slice), INT(lanes->count), BUFFER(lanes->entries),
                            INT(lanes->first_entry), BUFFER(projector->weights),
                            BUFFER(projector->peaks), INT(projector->axis_bin),
                            INT(projector->bin_count), INT(projector->padded_projection_count),
                            BUFFER(projector->packed)));
}

void projector_backproject(const struct projector *projector, const struct slice_group *group,
                           double center_fraction, struct buffer *slices)
{
    const struct volume_grid *volume = &projector->geometry->grid;
    const struct projector_kernel *kernel = projector->kernel;
    const size_t width = range_get_length(volume->x), height = range_get_length(volume->y);
    const struct grid grid = {{divide_up(width, kernel->tile_width) * kernel->group_size,
                               divide_up(height, kernel->tile_height),
                               divide_up(group->count, projector->group_slice_count)},
                              {kernel->group_size, 1, 1}};
    kernel_launch(projector->backproject, grid,
                  ARGUMENTS(BUFFER(projector->packed), BUFFER(projector->projections),
                            INT(projector->padded_projection_count), INT(projector->bin_count),
                            LONG(center_fraction * 0x1p31),
                            INT(volume_grid_get_doubled_offset(volume, volume->x.first)),
                            INT(volume_grid_get_doubled_offset(volume, volume->y.first)),
                            INT(width), INT(height), BUFFER(group->entries),
                            INT(group->first_entry), INT(group->count), BUFFER(projector->peaks),
                            FLOAT(projector->scale), BUFFER(slices)));
}
