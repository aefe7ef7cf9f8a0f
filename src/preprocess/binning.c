/* Averages squares of detector pixels. Rows and columns that fill no square are dropped. */
#include "preprocess/stage.h"

static bool is_enabled(const struct recon_params *params)
{
    return params->geometry.binning > 1;
}

static struct range get_input_rows(const struct recon_params *params, struct range rows)
{
    const size_t binning = params->geometry.binning;
    return (struct range){rows.first * binning, rows.end * binning};
}

static void *create_state(struct workspace *workspace, const struct recon_params *,
                          const struct preprocess_limits *, const void *)
{
    return kernel_create(workspace, "image_view.cl binning.cl", "", "bin_frames");
}

static void enqueue_frames(void *kernel, const struct recon_params *params,
                           const struct pixel_counters *, const struct image_view *source,
                           const struct image_view *destination)
{
    kernel_launch(
        kernel, image_view_get_grid(destination, 1),
        ARGUMENTS(IMAGE_VIEW(source), INT(params->geometry.binning), IMAGE_VIEW(destination)));
}

const struct stage binning_stage = {.label = "correct",
                                    .input_domain = DOMAIN_ANY,
                                    .output_domain = DOMAIN_ANY,
                                    .is_enabled = is_enabled,
                                    .get_input_rows = get_input_rows,
                                    .create = create_state,
                                    .enqueue = enqueue_frames};
