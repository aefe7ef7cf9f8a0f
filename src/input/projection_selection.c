#include "input/projection_selection.h"

#include "input/file_source.h"

#include <stdlib.h>

static bool check_bounds(const struct job_input *input, size_t projection_count,
                         struct error *error)
{
    const double *bounds = input->projections.values;
    if (input->projections.state == SETTING_GIVEN && bounds[1] > (double)projection_count)
        return fail(error, STATUS_INVALID,
                    "input.projections %.0f,%.0f goes beyond the scan's projections, which are "
                    "0,%zu",
                    bounds[0], bounds[1], projection_count);
    for (size_t i = 0; i < input->exclude.count; i++)
        if (input->exclude.ranges[i].end > projection_count)
            return fail(error, STATUS_INVALID,
                        "input.exclude includes projection %zu, but the scan's last is %zu",
                        input->exclude.ranges[i].end - 1, projection_count - 1);
    return true;
}

bool is_projection_selected(const struct job_input *input, size_t index)
{
    for (size_t i = 0; i < input->exclude.count; i++)
        if (index >= input->exclude.ranges[i].first && index < input->exclude.ranges[i].end)
            return false;
    if (input->projections.state != SETTING_GIVEN)
        return true;
    const double *values = input->projections.values;
    const size_t first = (size_t)values[0], end = (size_t)values[1], step = (size_t)values[2];
    return index >= first && index < end && (index - first) % step == 0;
}

bool select_projections(struct scan_reader *reader, const struct job_input *input,
                        struct error *error)
{
    const size_t projection_count = scan_get_projection_count(&reader->scan);
    if (!check_bounds(input, projection_count, error))
        return false;
    size_t *indices = allocate_array(projection_count, sizeof *indices, error), selected_count = 0;
    if (!indices)
        return false;
    for (size_t i = 0; i < projection_count; i++)
        if (is_projection_selected(input, i))
            indices[selected_count++] = i;

    struct index_list frames[STACK_KINDS];
    for (enum stack_kind stack = 0; stack < STACK_KINDS; stack++)
        frames[stack] =
            index_list_from_range((struct range){0, reader->scan.stacks[stack].frame_count});
    frames[STACK_PROJECTIONS] = index_list_from_array(indices, selected_count);
    const struct frame_source source = file_source_get_frame_source(reader);
    const bool ok = selected_count > 0
                        ? frame_subset_create(&reader->selected, &source, frames, error)
                        : fail(error, STATUS_INVALID, "input.exclude leaves no projection");
    free(indices);
    return ok;
}
