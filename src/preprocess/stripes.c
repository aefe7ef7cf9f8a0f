#include "preprocess/stripes.h"

#include "scan/angles.h"

constexpr int MAX_PIXELS_PER_PASS = 64 << 20;

static void order_by_angle(struct stripes *stripes, struct workspace *workspace)
{
    const size_t count = stripes->params->geometry.projection_count;
    struct indexed_angle *current_buffer =
        workspace_is_live(workspace) ? workspace_allocate(workspace, count, sizeof *current_buffer)
                                     : nullptr;
    int32_t *order = current_buffer ? workspace_allocate(workspace, count, sizeof *order) : nullptr;
    if (order) {
        for (size_t i = 0; i < count; i++)
            current_buffer[i] = (struct indexed_angle){stripes->params->geometry.angles[i], i};
        angles_sort(current_buffer, count);
        for (size_t i = 0; i < count; i++)
            order[i] = (int32_t)current_buffer[i].index;
        stripes->angular_range = current_buffer[count - 1].angle - current_buffer[0].angle;
    }
    stripes->angle_order = buffer_create(workspace, count * sizeof *order, order);
}

void stripes_create(struct stripes *stripes, struct workspace *workspace,
                    const struct recon_params *params, size_t max_row_count)
{
    const enum stripe_method method = params->job->preprocess.stripes;
    const struct stripe_remover *remover =
        method == STRIPES_SORTING ? &sorting_remover : &detecting_remover;
    *stripes = (struct stripes){.params = params};
    if (method == STRIPES_NONE || params->geometry.projection_count < remover->min_projection_count)
        return;
    stripes->rows_per_pass = size_clamp(
        MAX_PIXELS_PER_PASS / (params->geometry.projection_count * params->geometry.column_count),
        1, max_row_count);
    order_by_angle(stripes, workspace);
    stripes->state = remover->create(workspace, stripes);
    stripes->remover = stripes->state ? remover : nullptr;
}

void stripes_enqueue(const struct stripes *stripes, struct buffer *sinograms, size_t row_count)
{
    const size_t pixel_count =
        stripes->params->geometry.projection_count * stripes->params->geometry.column_count;
    for (size_t first = 0; stripes->remover && first < row_count; first += stripes->rows_per_pass) {
        const struct sinograms part = {sinograms, first * pixel_count,
                                       size_min(stripes->rows_per_pass, row_count - first)};
        stripes->remover->enqueue(stripes, &part);
    }
}
