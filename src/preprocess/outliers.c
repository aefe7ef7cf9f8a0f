/* Replaces zingers and gamma spots. They are detected in the corrected frames, where the detector's
 * fixed pattern cannot be mistaken for them. */
#include "preprocess/outliers.h"

#include "preprocess/stage.h"

#include <math.h>

#define OUTLIER_FILES "image_view.cl outliers.cl"

constexpr int ZINGER_RING_RADIUS = 2;
constexpr int SPOT_SIZE = 5;
constexpr int HISTORY_LENGTH = 2;
constexpr int SEARCH_MARGIN = 2; /* columns, for jitter */

struct outlier_state {
    struct kernel *replace_kernel, *history_kernel;
    struct buffer *history;      /* the frames before the next block; blocks arrive in order */
    struct buffer *search_radii; /* int32_t [projection] */
};

struct kernel *zinger_filter_create(struct workspace *workspace)
{
    return kernel_create(workspace, OUTLIER_FILES, "", "replace_zingers");
}

struct range zinger_filter_get_input_rows(const struct recon_params *params, struct range rows)
{
    return expand_rows(rows, ZINGER_RING_RADIUS, params->scan->row_count);
}

void zinger_filter_enqueue(struct kernel *kernel, const struct image_view *source,
                           const struct image_view *destination)
{
    kernel_launch(kernel, image_view_get_grid(destination, 1),
                  ARGUMENTS(IMAGE_VIEW(source), IMAGE_VIEW(destination)));
}

static bool is_enabled(const struct recon_params *params)
{
    return params->job->preprocess.outliers == OUTLIERS_MEDIAN;
}

static struct range get_input_rows(const struct recon_params *params, struct range rows)
{
    return expand_rows(rows, SPOT_SIZE, params->scan->row_count);
}

/* How many columns a point of the slice can have moved since the previous projection. */
static struct buffer *create_search_radii(struct workspace *workspace,
                                          const struct recon_params *params)
{
    const struct geometry *geometry = &params->geometry;
    const double column_count = (double)params->scan->column_count;
    const double slice_radius = geometry->is_extended ? column_count : column_count / 2;
    const double shift_span =
        (geometry->max_shift - geometry->min_shift) * (double)geometry->binning;
    int32_t *radii = workspace_allocate(workspace, geometry->projection_count, sizeof *radii);
    for (size_t i = 1; radii && i < geometry->projection_count; i++) {
        const double step = remainder(geometry->angles[i] - geometry->angles[i - 1], 2 * M_PI);
        radii[i] = (int32_t)fmin(ceil(fabs(step) * slice_radius + shift_span) + SEARCH_MARGIN,
                                 column_count);
    }
    return buffer_create(workspace, geometry->projection_count * sizeof *radii, radii);
}

static void *create_state(struct workspace *workspace, const struct recon_params *params,
                          const struct preprocess_limits *limits, const void *)
{
    struct outlier_state *state = workspace_allocate(workspace, 1, sizeof *state);
    if (state)
        *state = (struct outlier_state){
            .replace_kernel = kernel_create(workspace, OUTLIER_FILES, "", "replace_outliers"),
            .history_kernel = kernel_create(workspace, OUTLIER_FILES, "", "update_history"),
            .history = create_float_buffer(workspace, HISTORY_LENGTH, limits->detector_row_count,
                                           params->scan->column_count),
            .search_radii = create_search_radii(workspace, params)};
    return state;
}

static void enqueue_frames(void *opaque_state, const struct recon_params *,
                           const struct pixel_counters *counters, const struct image_view *source,
                           const struct image_view *destination)
{
    const struct outlier_state *state = opaque_state;
    const struct image_view history = image_view_from_buffer(
        state->history, (struct range){0, HISTORY_LENGTH}, source->rows, source->column_count);
    kernel_launch(state->replace_kernel, image_view_get_grid(destination, FRAMES_PER_ITEM),
                  ARGUMENTS(IMAGE_VIEW(source), IMAGE_VIEW(&history), INT(source->first_projection),
                            BUFFER(state->search_radii), INT(source->domain == DOMAIN_ATTENUATION),
                            PIXEL_COUNTERS(counters), IMAGE_VIEW(destination)));
    kernel_launch(state->history_kernel,
                  get_column_grid(source->column_count, range_get_length(source->rows), 1),
                  ARGUMENTS(IMAGE_VIEW(source), IMAGE_VIEW(&history)));
}

const struct stage outlier_stage = {.label = "outliers",
                                    .input_domain = DOMAIN_ANY,
                                    .output_domain = DOMAIN_ANY,
                                    .has_unbinned_output = true,
                                    .is_enabled = is_enabled,
                                    .get_input_rows = get_input_rows,
                                    .create = create_state,
                                    .enqueue = enqueue_frames};
