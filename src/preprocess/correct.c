#include "preprocess/correct.h"

#include <math.h>

enum signal_domain correction_get_domain(const struct recon_params *params)
{
    return params->job->input.signal == SIGNAL_ATTENUATION ? DOMAIN_ATTENUATION
                                                           : DOMAIN_TRANSMISSION;
}

struct range correction_get_input_rows(const struct recon_params *params, struct range rows)
{
    /* A dead row is repaired from the adjacent rows. */
    return flat_field_get_input_rows(params, expand_rows(rows, 1, params->scan->row_count));
}

static struct buffer *create_flat_positions(struct workspace *workspace,
                                            const struct recon_params *params, size_t group_count)
{
    const size_t count = params->geometry.projection_count;
    float (*positions)[2] = workspace_allocate(workspace, count, sizeof *positions);
    for (size_t i = 0; positions && group_count > 1 && i < count; i++) {
        const double position =
            fmin(fmax(params->scan->flat_position[i], 0), (double)group_count - 1);
        positions[i][0] = (float)floor(position);
        positions[i][1] = (float)(position - floor(position));
    }
    return buffer_create(workspace, count * sizeof *positions, positions);
}

static struct buffer *create_beam_levels(struct workspace *workspace,
                                         const struct recon_params *params)
{
    const size_t count = params->geometry.projection_count;
    float *levels = workspace_allocate(workspace, count, sizeof *levels);
    for (size_t i = 0; levels && i < count; i++)
        levels[i] = (float)scan_get_beam_level(params->scan, i);
    return buffer_create(workspace, count * sizeof *levels, levels);
}

void correction_create(struct correction *correction, struct workspace *workspace,
                       const struct recon_params *params, const struct preprocess_limits *limits)
{
    flat_field_create(&correction->flat_field, workspace, params, limits);
    correction->flat_positions =
        create_flat_positions(workspace, params, correction->flat_field.group_count);
    correction->beam_levels = create_beam_levels(workspace, params);
    correction->kernel = kernel_create(workspace, CORRECTION_FILES, "", "correct_frames");
}

/* Integer counts within half a count of the averaged dark are at the dark level. */
static double get_min_signal(const struct recon_params *params)
{
    if (correction_get_domain(params) == DOMAIN_ATTENUATION)
        return -INFINITY;
    const bool is_integer = params->scan->stacks[STACK_PROJECTIONS].dtype.class != DTYPE_FLOAT;
    return is_integer && params->job->input.signal == SIGNAL_COUNTS ? 0.5 : 0;
}

void correction_enqueue(struct correction *correction, const struct frame_region *block,
                        const struct buffer *samples, const struct pixel_counters *counters,
                        const struct image_view *destination)
{
    const struct flat_field *flat_field = &correction->flat_field;
    const struct recon_params *params = flat_field->params;
    kernel_launch(correction->kernel, image_view_get_grid(destination, FRAMES_PER_ITEM),
                  ARGUMENTS(SAMPLES(params->scan, block, samples), BUFFER(flat_field->darks),
                            BUFFER(flat_field->responses), INT(flat_field->group_count),
                            BUFFER(correction->flat_positions), BUFFER(correction->beam_levels),
                            INT(destination->first_projection), FLOAT(get_min_signal(params)),
                            INT(correction_get_domain(params) == DOMAIN_ATTENUATION),
                            PIXEL_COUNTERS(counters), IMAGE_VIEW(destination)));
}
