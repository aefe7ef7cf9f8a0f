#include "reconstruct/quantizer.h"

constexpr int GROUP_SIZE = 128;
constexpr int ROWS_PER_ITEM = 16;

struct quantizer {
    struct workspace *workspace;
    const struct recon_params *params;
    struct kernel *kernel;
    struct buffer *slices, *counters;
    uint32_t *counts;
    size_t clipped_count, uncollected_row_count;
};

struct quantizer *quantizer_create(struct workspace *workspace, const struct recon_params *params,
                                   size_t max_slice_count)
{
    struct quantizer *quantizer = workspace_allocate(workspace, 1, sizeof *quantizer);
    if (!quantizer)
        return nullptr;
    const bool is_integer = params->job->output.dtype != VOXEL_FLOAT32;
    const size_t width = range_get_length(params->geometry.grid.x);
    *quantizer = (struct quantizer){.workspace = workspace, .params = params};
    if (is_integer || params->job->reconstruction.mask == MASK_CIRCLE)
        quantizer->kernel = kernel_create(workspace, "quantizer.cl", "", "quantize_voxels");
    if (is_integer) {
        quantizer->slices = buffer_create(
            workspace,
            max_slice_count * volume_grid_get_slice_voxels(&params->geometry.grid) * sizeof(float),
            nullptr);
        quantizer->counters = buffer_create(workspace, width * sizeof *quantizer->counts, nullptr);
        quantizer->counts = workspace_allocate(workspace, width, sizeof *quantizer->counts);
    }
    return quantizer;
}

struct buffer *quantizer_get_input(const struct quantizer *quantizer, struct buffer *voxels)
{
    return quantizer->slices ? quantizer->slices : voxels;
}

size_t quantizer_count_clipped(struct quantizer *quantizer)
{
    const size_t width =
        quantizer->counts ? range_get_length(quantizer->params->geometry.grid.x) : 0;
    buffer_read(quantizer->counters, 0, width * sizeof *quantizer->counts, quantizer->counts);
    buffer_clear(quantizer->counters);
    for (size_t x = 0; x < width; x++)
        quantizer->clipped_count += quantizer->counts[x];
    quantizer->uncollected_row_count = 0;
    return quantizer->clipped_count;
}

void quantizer_enqueue(struct quantizer *quantizer, size_t slice_count, struct buffer *voxels)
{
    static const int max_levels[] = {[VOXEL_UINT16] = UINT16_MAX, [VOXEL_UINT8] = UINT8_MAX};
    if (!quantizer->kernel)
        return;
    const struct recon_params *params = quantizer->params;
    const size_t width = range_get_length(params->geometry.grid.x),
                 height = range_get_length(params->geometry.grid.y);
    const int max_level = max_levels[params->job->output.dtype];
    const double *range = params->resolved.range;
    const size_t squared_diameter =
        params->job->reconstruction.mask == MASK_CIRCLE
            ? params->geometry.grid.slice_size * params->geometry.grid.slice_size
            : INT64_MAX;
    if (quantizer->uncollected_row_count + slice_count * height > UINT32_MAX)
        quantizer_count_clipped(quantizer);
    quantizer->uncollected_row_count += slice_count * height;

    workspace_set_label(quantizer->workspace, "convert");
    kernel_launch(
        quantizer->kernel,
        (struct grid){{width, divide_up(height, ROWS_PER_ITEM), slice_count}, {GROUP_SIZE, 1, 1}},
        ARGUMENTS(BUFFER(quantizer_get_input(quantizer, voxels)), INT(width), INT(height),
                  INT(volume_grid_get_doubled_offset(&params->geometry.grid,
                                                     params->geometry.grid.x.first)),
                  INT(volume_grid_get_doubled_offset(&params->geometry.grid,
                                                     params->geometry.grid.y.first)),
                  LONG(squared_diameter), FLOAT(max_level ? range[0] : 0),
                  FLOAT(max_level ? max_level / (range[1] - range[0]) : 0), INT(max_level),
                  INT(ROWS_PER_ITEM), BUFFER(voxels), BUFFER(quantizer->counters)));
}
