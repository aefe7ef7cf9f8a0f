/* kernels/reconstruct/gridding.cl explains the layout. */
#include "reconstruct/gridding.h"

#include "base/text.h"
#include "reconstruct/filter_response.h"
#include "reconstruct/projection_fft.h"
#include "scan/angles.h"

#include <math.h>

#define FILES "slice.cl projection_fft.cl gridding.cl"

constexpr int KERNEL_WIDTH = 5;
constexpr int QUAD_SIZE = 4;
constexpr int CORE_BLOCKS = 32;
constexpr int SECTORS_PER_RAY = 8;
constexpr int MIN_GRID_SIZE = 32;
constexpr int GPU_GROUP_SLICE_COUNT = 16;
constexpr int CPU_GROUP_SLICE_COUNT = 8;
constexpr int GPU_CORE_PART_COUNT = 16;

/* Coefficients of powers of 1 - z^2, fitted for minimum aliasing on a grid 1.25 times the slice:
 * 0.02% in the middle and 0.3% at the edge. */
static const double KERNEL_COEFFICIENTS[] = {0.035586, -0.060076, 0.878185, -0.88373, 1.030036};

/* In cycles per pixel. Stopping at Nyquist would differ from the direct method by several percent
 * at sharp edges. */
constexpr double MAX_FREQUENCY = 0.8;

/* Mirrors gridding.cl. */
struct ray_source {
    uint32_t phase_step;
    float weight;
    int32_t ray;
};

struct gridding {
    struct workspace *workspace;
    const struct recon_params *params;
    size_t group_slice_count, grid_size, sample_count, sector_count, core_part_count;
    struct range row_pairs; /* of the full slice */
    struct sinogram_slab slab;
    struct projection_fft transform;
    struct fft *cells, *rows;
    struct kernel *make_rays, *grid_core, *grid_cells, *pair_slice_rows, *finish_slices;
    struct buffer *sources, *steps, *first_rays, *response, *correction, *rays, *core;
};

static const char *get_kernel_name(const struct job *, const struct device_traits *, struct error *)
{
    return "gridding";
}

static size_t get_group_slice_count(const struct device_traits *traits)
{
    return traits->is_cpu ? CPU_GROUP_SLICE_COUNT : GPU_GROUP_SLICE_COUNT;
}

static struct batch_preference get_batch_preference(const struct recon_params *,
                                                    const struct slice_selection *, size_t,
                                                    const struct device_traits *traits)
{
    return (struct batch_preference){get_group_slice_count(traits), get_group_slice_count(traits)};
}

/* The origin of the transforms' pixel coordinates. */
static size_t get_middle_pixel(const struct recon_params *params)
{
    return params->geometry.grid.slice_size / 2;
}

static float compute_safe_reciprocal(double value)
{
    return (float)(1 / copysign(fmax(fabs(value), 1e-9), value));
}

static void fill_rays(const struct gridding *gridding, struct indexed_angle *directions,
                      struct ray_source *sources, float (*steps)[4], int32_t *first_rays)
{
    const struct recon_params *params = gridding->params;
    const double length = (double)gridding->transform.length,
                 spacing = (double)gridding->grid_size / length;
    const double middle =
        (double)volume_grid_get_doubled_offset(&params->geometry.grid, get_middle_pixel(params)) /
        2;
    /* A ray points along (cos, -sin): its direction is the negated angle. */
    for (size_t i = 0; i < params->geometry.projection_count; i++)
        directions[i] = (struct indexed_angle){-params->geometry.angles[i], i};
    angles_fold(directions, params->geometry.projection_count, M_PI);

    size_t sector = 0;
    for (size_t ray = 0; ray < params->geometry.projection_count; ray++) {
        const size_t i = directions[ray].index;
        const double x = cos(params->geometry.angles[i]), y = -sin(params->geometry.angles[i]);
        const double origin = params->geometry.shifts[i] + middle * (x + y);
        sources[i] = (struct ray_source){(uint32_t)llround(origin / length * 0x1p32),
                                         (float)params->geometry.weights[i], (int32_t)ray};
        steps[ray][0] = (float)(x * spacing);
        steps[ray][1] = (float)(y * spacing);
        steps[ray][2] = compute_safe_reciprocal(x * spacing);
        steps[ray][3] = compute_safe_reciprocal(y * spacing);
        while (sector < gridding->sector_count &&
               (double)sector * M_PI <= directions[ray].angle * (double)gridding->sector_count)
            first_rays[sector++] = (int32_t)ray;
    }
    while (sector <= gridding->sector_count)
        first_rays[sector++] = (int32_t)params->geometry.projection_count;
}

static void create_rays(struct gridding *gridding)
{
    struct workspace *workspace = gridding->workspace;
    const size_t count = gridding->params->geometry.projection_count,
                 bound_count = gridding->sector_count + 1;
    struct indexed_angle *directions = workspace_allocate(workspace, count, sizeof *directions);
    struct ray_source *sources = workspace_allocate(workspace, count, sizeof *sources);
    float (*steps)[4] = workspace_allocate(workspace, count, sizeof *steps);
    int32_t *first_rays = workspace_allocate(workspace, bound_count, sizeof *first_rays);
    if (workspace_is_live(workspace))
        fill_rays(gridding, directions, sources, steps, first_rays);
    gridding->sources = buffer_create(workspace, count * sizeof *sources, sources);
    gridding->steps = buffer_create(workspace, count * sizeof *steps, steps);
    gridding->first_rays = buffer_create(workspace, bound_count * sizeof *first_rays, first_rays);
}

/* `frequency` is in cycles per cell. */
static double compute_kernel_transform(double frequency)
{
    constexpr int POINT_COUNT = 64;
    double sum = 0;
    for (int i = 0; i < POINT_COUNT; i++) {
        const double z = (i + 0.5) / POINT_COUNT;
        double value = 0;
        for (size_t term = COUNT_OF(KERNEL_COEFFICIENTS); term-- > 0;)
            value = (value + KERNEL_COEFFICIENTS[term]) * (1 - z * z);
        sum += value * cos(M_PI * KERNEL_WIDTH * frequency * z);
    }
    return sum * KERNEL_WIDTH / POINT_COUNT;
}

static void create_responses(struct gridding *gridding)
{
    struct workspace *workspace = gridding->workspace;
    const size_t length = gridding->transform.length,
                 distance_count = get_middle_pixel(gridding->params) + 2;
    float *response = workspace_allocate(workspace, length, sizeof *response);
    float *correction = workspace_allocate(workspace, distance_count, sizeof *correction);
    if (workspace_is_live(workspace)) {
        compute_filter_response(&gridding->params->job->reconstruction, length, response);
        for (size_t k = 0; k < length; k++) /* linear interpolation's own response */
            response[k] *= (float)pow(sinc((double)k / (double)length), 2);
        for (size_t i = 0; i < distance_count; i++)
            correction[i] =
                (float)(1 / compute_kernel_transform((double)i / (double)gridding->grid_size));
    }
    gridding->response = buffer_create(workspace, length * sizeof *response, response);
    gridding->correction =
        buffer_create(workspace, distance_count * sizeof *correction, correction);
}

static void create_kernels(struct gridding *gridding)
{
    struct workspace *workspace = gridding->workspace;
    char options[256];
    text_format(options, sizeof options,
                "-DKERNEL_WIDTH=%d -DKERNEL_1=%ff -DKERNEL_2=%ff -DKERNEL_3=%ff -DKERNEL_4=%ff "
                "-DKERNEL_5=%ff -DCORE=%d -DSHARES=%zu",
                KERNEL_WIDTH, KERNEL_COEFFICIENTS[0], KERNEL_COEFFICIENTS[1],
                KERNEL_COEFFICIENTS[2], KERNEL_COEFFICIENTS[3], KERNEL_COEFFICIENTS[4], CORE_BLOCKS,
                gridding->core_part_count);
    projection_fft_create(&gridding->transform, workspace, &gridding->params->geometry,
                          gridding->group_slice_count, FILES, options);
    gridding->make_rays = kernel_create(workspace, FILES, options, "make_rays");
    gridding->grid_core = kernel_create(workspace, FILES, options, "grid_core");
    gridding->grid_cells = kernel_create(workspace, FILES, options, "grid_cells");
    gridding->pair_slice_rows = kernel_create(workspace, FILES, options, "pair_slice_rows");
    gridding->finish_slices = kernel_create(workspace, FILES, options, "finish_slices");
}

static size_t get_cell_row_count(const struct gridding *gridding)
{
    return gridding->grid_size / 2 + 2;
}

static void *create_state(struct workspace *workspace, const struct recon_params *params,
                          const struct slice_selection *selection,
                          const struct method_limits *limits)
{
    struct gridding *gridding = workspace_allocate(workspace, 1, sizeof *gridding);
    if (!gridding)
        return nullptr;
    const struct device_traits *traits = workspace_get_traits(workspace);
    const size_t slice_count = size_min(limits->max_batch_size, get_group_slice_count(traits));
    *gridding = (struct gridding){
        .workspace = workspace,
        .params = params,
        .group_slice_count = slice_count,
        .grid_size = fft_round_up_length(
            size_max(divide_up(params->geometry.grid.slice_size * 5, 4), MIN_GRID_SIZE)),
        .sector_count = SECTORS_PER_RAY * params->geometry.projection_count,
        .core_part_count = traits->is_cpu ? 1 : GPU_CORE_PART_COUNT,
        .row_pairs = {params->geometry.grid.y.first / 2, divide_up(params->geometry.grid.y.end, 2)},
    };
    sinogram_slab_create(&gridding->slab, workspace, &params->geometry, selection, limits);
    create_kernels(gridding);
    gridding->sample_count = (size_t)(MAX_FREQUENCY * (double)gridding->transform.length) + 1;
    create_rays(gridding);
    create_responses(gridding);

    const size_t sample_bytes = round_up(slice_count, QUAD_SIZE) * 2 * sizeof(float);
    const size_t core_cell_count = (size_t)8 * CORE_BLOCKS * CORE_BLOCKS;
    gridding->rays = buffer_create(
        workspace, params->geometry.projection_count * gridding->sample_count * sample_bytes,
        nullptr);
    gridding->core = buffer_create(
        workspace, gridding->core_part_count * core_cell_count * sample_bytes, nullptr);
    gridding->cells =
        fft_create(workspace, gridding->grid_size, slice_count * get_cell_row_count(gridding));
    gridding->rows = fft_create(workspace, gridding->grid_size,
                                slice_count * range_get_length(gridding->row_pairs));
    return gridding;
}

static void enqueue_rays(const struct gridding *gridding, const struct slice_group *group)
{
    const struct geometry *geometry = &gridding->params->geometry;
    const size_t quad_count = divide_up(group->count, QUAD_SIZE);
    for (size_t pair = 0; pair < count_projection_pairs(geometry);) {
        const struct paired_rows rows = projection_fft_enqueue(&gridding->transform, group, pair);
        kernel_launch(
            gridding->make_rays,
            (struct grid){{gridding->sample_count * quad_count, rows.pair_count}, {128, 1}},
            ARGUMENTS(BUFFER(rows.buffer), INT(rows.length), INT(pair), INT(group->count),
                      BUFFER(group->entries), INT(group->first_entry), BUFFER(gridding->sources),
                      INT(geometry->projection_count), BUFFER(gridding->response),
                      INT(gridding->sample_count), INT(quad_count), BUFFER(gridding->rays)));
        pair += rows.pair_count;
    }
}

static void enqueue_gridding(const struct gridding *gridding, size_t count)
{
    const size_t quad_count = divide_up(count, QUAD_SIZE);
    const double radius = MAX_FREQUENCY * (double)gridding->grid_size + KERNEL_WIDTH;
#define RAY_ARGUMENTS                                                                              \
    BUFFER(gridding->rays), INT(gridding->params->geometry.projection_count),                      \
        INT(gridding->sample_count), INT(quad_count), BUFFER(gridding->steps),                     \
        BUFFER(gridding->first_rays), INT(gridding->sector_count), FLOAT(radius)
    kernel_launch(
        gridding->grid_core,
        (struct grid){{quad_count * 2 * CORE_BLOCKS, CORE_BLOCKS, gridding->core_part_count},
                      {16, 8, 1}},
        ARGUMENTS(RAY_ARGUMENTS, BUFFER(gridding->core)));
    kernel_launch(
        gridding->grid_cells,
        (struct grid){{quad_count * gridding->grid_size / 2, get_cell_row_count(gridding) / 2},
                      {16, 8}},
        ARGUMENTS(RAY_ARGUMENTS, BUFFER(gridding->core), INT(gridding->grid_size), INT(count),
                  BUFFER(fft_get_buffer(gridding->cells))));
}

static void enqueue_transform(const struct gridding *gridding, const struct slice_group *group,
                              struct buffer *slices)
{
    const struct recon_params *params = gridding->params;
    const size_t pair_count = range_get_length(gridding->row_pairs),
                 width = range_get_length(params->geometry.grid.x);
    const int64_t first_x =
        (int64_t)params->geometry.grid.x.first - (int64_t)get_middle_pixel(params);
    const int64_t first_y =
        (int64_t)(2 * gridding->row_pairs.first) - (int64_t)get_middle_pixel(params);
    fft_enqueue(gridding->cells, group->count * get_cell_row_count(gridding));
    kernel_launch(
        gridding->pair_slice_rows,
        (struct grid){{gridding->grid_size / 2 + 1, pair_count, group->count}, {16, 16, 1}},
        ARGUMENTS(BUFFER(fft_get_buffer(gridding->cells)), INT(gridding->grid_size), INT(first_y),
                  INT(pair_count), BUFFER(fft_get_buffer(gridding->rows))));
    fft_enqueue(gridding->rows, group->count * pair_count);
    kernel_launch(
        gridding->finish_slices, (struct grid){{width, pair_count, group->count}, {256, 1, 1}},
        ARGUMENTS(BUFFER(fft_get_buffer(gridding->rows)), INT(gridding->grid_size), INT(first_x),
                  INT(first_y), INT(params->geometry.grid.y.first % 2), INT(width),
                  INT(range_get_length(params->geometry.grid.y)), BUFFER(gridding->correction),
                  BUFFER(group->entries), INT(group->first_entry), BUFFER(slices)));
}

static struct image_view begin_slab(void *state, struct range outputs)
{
    struct gridding *gridding = state;
    return sinogram_slab_begin(&gridding->slab, outputs);
}

static void finish_slab(void *state, struct range outputs, struct buffer *slices)
{
    struct gridding *gridding = state;
    const struct slice_group batch = sinogram_slab_select_batch(&gridding->slab, outputs);
    for (size_t first = 0; first < batch.count; first += gridding->group_slice_count) {
        const struct slice_group part =
            slice_group_get_part(batch, first, gridding->group_slice_count);
        workspace_set_label(gridding->workspace, "filter");
        enqueue_rays(gridding, &part);
        workspace_set_label(gridding->workspace, "grid");
        enqueue_gridding(gridding, part.count);
        workspace_set_label(gridding->workspace, "transform");
        enqueue_transform(gridding, &part, slices);
    }
}

const struct method gridding_method = {get_kernel_name, get_batch_preference, create_state,
                                       begin_slab, finish_slab};
