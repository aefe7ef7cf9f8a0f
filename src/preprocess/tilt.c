/* Rotates the projections about the axis's point in the middle row, to make the axis vertical. */
#include "preprocess/stage.h"

#include <math.h>

/* Half of the six taps, and one for the device's rounding. */
constexpr int INTERPOLATION_RADIUS = 4;

struct rotation {
    double column, row; /* of the fixed point */
    double sine, cosine_minus_one;
};

static struct rotation get_rotation(const struct recon_params *params)
{
    const double angle = params->geometry.tilt * M_PI / 180;
    return (struct rotation){
        geometry_bin_coordinate(&params->geometry, params->geometry.center),
        geometry_bin_coordinate(&params->geometry, ((double)params->scan->row_count - 1) / 2),
        sin(angle), cos(angle) - 1};
}

static bool is_enabled(const struct recon_params *params)
{
    return fabs(params->geometry.tilt) > 0;
}

/* The rotated corners bound the input. `rows` are included, since their pixels are counted. */
static struct range get_input_rows(const struct recon_params *params, struct range rows)
{
    const struct rotation rotation = get_rotation(params);
    double min_row = (double)rows.first, max_row = (double)rows.end - 1;
    for (int corner = 0; corner < 4; corner++) {
        const double column = corner % 2 ? (double)params->geometry.column_count - 1 : 0;
        const double row = (double)(corner / 2 ? rows.end - 1 : rows.first);
        const double source_row = row + (row - rotation.row) * rotation.cosine_minus_one -
                                  (column - rotation.column) * rotation.sine;
        min_row = fmin(min_row, source_row);
        max_row = fmax(max_row, source_row);
    }
    const struct range source_rows = {(size_t)fmax(ceil(min_row), 0), (size_t)max_row + 1};
    return expand_rows(source_rows, INTERPOLATION_RADIUS, params->geometry.row_count);
}

static void *create_state(struct workspace *workspace, const struct recon_params *,
                          const struct preprocess_limits *, const void *)
{
    return kernel_create(workspace, "image_view.cl tilt.cl", "", "rotate_frames");
}

static void enqueue_frames(void *kernel, const struct recon_params *params,
                           const struct pixel_counters *, const struct image_view *source,
                           const struct image_view *destination)
{
    const struct rotation rotation = get_rotation(params);
    kernel_launch(kernel, image_view_get_grid(destination, FRAMES_PER_ITEM),
                  ARGUMENTS(IMAGE_VIEW(source), FLOAT(rotation.column), FLOAT(rotation.row),
                            FLOAT(rotation.sine), FLOAT(rotation.cosine_minus_one),
                            INT(source->domain == DOMAIN_ATTENUATION), IMAGE_VIEW(destination)));
}

const struct stage tilt_stage = {.label = "tilt",
                                 .input_domain = DOMAIN_ANY,
                                 .output_domain = DOMAIN_ANY,
                                 .is_enabled = is_enabled,
                                 .get_input_rows = get_input_rows,
                                 .create = create_state,
                                 .enqueue = enqueue_frames};
