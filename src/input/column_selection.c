#include "input/column_selection.h"

static struct range get_columns(const struct scan *scan, const struct job_input *input)
{
    const double *bounds = input->columns.values;
    return input->columns.state == SETTING_GIVEN
               ? (struct range){(size_t)bounds[0], (size_t)bounds[1]}
               : (struct range){0, scan->column_count};
}

bool check_column_selection(const struct scan *scan, const struct job_input *input,
                            struct error *error)
{
    const struct range columns = get_columns(scan, input);
    return input->columns.state != SETTING_GIVEN ||
           (columns.end <= scan->column_count && range_get_length(columns) >= 2) ||
           fail(error, STATUS_INVALID,
                "input.columns %zu,%zu must select at least 2 of the scan's columns, which are "
                "0,%zu",
                columns.first, columns.end, scan->column_count);
}

void select_columns(struct column_crop *crop, const struct frame_source *source,
                    const struct job_input *input)
{
    column_crop_init(crop, source, get_columns(source->scan, input));
}
