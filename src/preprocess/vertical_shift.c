/* Resamples each projection along its columns, to undo its vertical shift. */
#include "preprocess/stage.h"

#include <math.h>

/* Half of the six taps. */
constexpr size_t INTERPOLATION_RADIUS = 3;

struct shift_state {
    struct kernel *kernel;
    struct buffer *shifts; /* float, for each projection */
};

static bool is_enabled(const struct recon_params *params)
{
    return params->geometry.max_vertical_shift > 0;
}

static struct range get_input_rows(const struct recon_params *params, struct range rows)
{
    const size_t margin = (size_t)ceil(params->geometry.max_vertical_shift) + INTERPOLATION_RADIUS;
    return expand_rows(rows, margin, params->geometry.row_count);
}

static void *create_state(struct workspace *workspace, const struct recon_params *params,
                          const struct preprocess_limits *, const void *)
{
    const struct geometry *geometry = &params->geometry;
    struct shift_state *state = workspace_allocate(workspace, 1, sizeof *state);
    float *shifts = workspace_allocate(workspace, geometry->projection_count, sizeof *shifts);
    if (!state || !shifts)
        return nullptr;
    for (size_t i = 0; i < geometry->projection_count; i++)
        shifts[i] = (float)geometry->vertical_shifts[i];
    state->shifts = buffer_create(workspace, geometry->projection_count * sizeof *shifts, shifts);
    state->kernel = kernel_create(workspace, "image_view.cl tilt.cl", "", "shift_rows");
    return state;
}

static void enqueue_frames(void *user_data, const struct recon_params *,
                           const struct pixel_counters *, const struct image_view *source,
                           const struct image_view *destination)
{
    const struct shift_state *state = user_data;
    kernel_launch(state->kernel, image_view_get_grid(destination, 1),
                  ARGUMENTS(IMAGE_VIEW(source), BUFFER(state->shifts),
                            INT(destination->first_projection),
                            INT(source->domain == DOMAIN_ATTENUATION), IMAGE_VIEW(destination)));
}

const struct stage vertical_shift_stage = {.label = "vertical shift",
                                           .input_domain = DOMAIN_ANY,
                                           .output_domain = DOMAIN_ANY,
                                           .is_enabled = is_enabled,
                                           .get_input_rows = get_input_rows,
                                           .create = create_state,
                                           .enqueue = enqueue_frames};
