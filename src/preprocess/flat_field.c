#include "preprocess/flat_field.h"

#include "preprocess/outliers.h"

/* A pixel's highest values, which are tested for zingers before they enter its mean. */
constexpr int MAX_CANDIDATE_COUNT = 3;

/* A few steps of the converter are noise even where most frames agree exactly. */
constexpr double MIN_ZINGER_COUNTS = 4;

static bool has_counts(const struct recon_params *params)
{
    return params->job->input.signal == SIGNAL_COUNTS;
}

static size_t count_groups(const struct recon_params *params, enum stack_kind stack)
{
    const struct scan *scan = params->scan;
    if (!has_counts(params) || scan->stacks[stack].frame_count == 0)
        return 0;
    return stack == STACK_FLATS ? scan->flat_group_count : 1;
}

static struct range get_group_frames(const struct scan *scan, enum stack_kind stack, size_t group)
{
    if (stack == STACK_DARKS)
        return (struct range){0, scan->stacks[stack].frame_count};
    return (struct range){group ? scan->flat_group_end[group - 1] : 0, scan->flat_group_end[group]};
}

/* A group of one frame has no other to compare with, so its zingers are found as a projection's. */
static bool needs_zinger_filter(const struct recon_params *params)
{
    if (!outlier_stage.is_enabled(params))
        return false;
    for (enum stack_kind stack = STACK_DARKS; stack <= STACK_FLATS; stack++)
        for (size_t group = 0; group < count_groups(params, stack); group++)
            if (range_get_length(get_group_frames(params->scan, stack, group)) == 1)
                return true;
    return false;
}

struct range flat_field_get_input_rows(const struct recon_params *params, struct range rows)
{
    return needs_zinger_filter(params) ? zinger_filter_get_input_rows(params, rows) : rows;
}

void flat_field_create(struct flat_field *flat_field, struct workspace *workspace,
                       const struct recon_params *params, const struct preprocess_limits *limits)
{
    const size_t row_count = limits->detector_row_count, column_count = params->scan->column_count;
    const size_t group_count = size_max(count_groups(params, STACK_FLATS), 1);
    *flat_field = (struct flat_field){
        .params = params,
        .group_count = group_count,
        .darks = create_float_buffer(workspace, 1, row_count, column_count),
        .responses = create_float_buffer(workspace, group_count, row_count, column_count),
        .accumulators =
            create_float_buffer(workspace, 1 + MAX_CANDIDATE_COUNT, row_count, column_count),
        .flats = create_float_buffer(workspace, 1, row_count, column_count),
        .accumulate_kernel = kernel_create(workspace, CORRECTION_FILES, "", "accumulate_frames"),
        .average_kernel = kernel_create(workspace, CORRECTION_FILES, "", "average_frames"),
        .fill_kernel = kernel_create(workspace, CORRECTION_FILES, "", "fill_plane"),
        .response_kernel = kernel_create(workspace, CORRECTION_FILES, "", "compute_responses")};
    if (needs_zinger_filter(params)) {
        flat_field->single_frame = create_float_buffer(workspace, 1, row_count, column_count);
        flat_field->zinger_kernel = zinger_filter_create(workspace);
    }
}

static struct grid get_plane_grid(const struct flat_field *flat_field, struct range rows)
{
    return get_column_grid(flat_field->params->scan->column_count, range_get_length(rows), 1);
}

static void fill_plane(struct flat_field *flat_field, struct buffer *plane, struct range rows,
                       double value)
{
    kernel_launch(
        flat_field->fill_kernel, get_plane_grid(flat_field, rows),
        ARGUMENTS(BUFFER(plane), INT(flat_field->params->scan->column_count), FLOAT(value)));
}

static void compute_responses(struct flat_field *flat_field, struct range rows, size_t group)
{
    const struct scan *scan = flat_field->params->scan;
    const double exposure = has_counts(flat_field->params) ? scan->flat_exposure : 1;
    kernel_launch(flat_field->response_kernel, get_plane_grid(flat_field, rows),
                  ARGUMENTS(BUFFER(flat_field->flats), BUFFER(flat_field->darks),
                            INT(scan->column_count), FLOAT(exposure), BUFFER(flat_field->responses),
                            LONG(group * range_get_length(rows) * scan->column_count)));
}

/* Without flats, the responses follow from the darks and a constant. */
static void finish_darks(struct flat_field *flat_field, struct range rows)
{
    const struct recon_params *params = flat_field->params;
    if (count_groups(params, STACK_FLATS) > 0)
        return;
    fill_plane(flat_field, flat_field->flats, rows,
               has_counts(params) ? params->scan->flat_value : 1);
    compute_responses(flat_field, rows, 0);
}

void flat_field_begin_slab(struct flat_field *flat_field, struct range detector_rows)
{
    const struct recon_params *params = flat_field->params;
    if (count_groups(params, STACK_DARKS) > 0)
        return;
    fill_plane(flat_field, flat_field->darks, detector_rows,
               has_counts(params) ? params->scan->dark_value : 0);
    finish_darks(flat_field, detector_rows);
}

static size_t count_candidates(const struct flat_field *flat_field, size_t frame_count)
{
    return outlier_stage.is_enabled(flat_field->params)
               ? size_min(frame_count - 1, MAX_CANDIDATE_COUNT)
               : 0;
}

static void average_frames(struct flat_field *flat_field, const struct frame_region *block,
                           size_t frame_count)
{
    const struct scan *scan = flat_field->params->scan;
    const bool is_integer = scan->stacks[block->stack].dtype.class != DTYPE_FLOAT;
    const bool uses_zinger_filter = flat_field->zinger_kernel && frame_count == 1;
    struct buffer *mean = block->stack == STACK_DARKS ? flat_field->darks : flat_field->flats;
    kernel_launch(flat_field->average_kernel, get_plane_grid(flat_field, block->rows),
                  ARGUMENTS(BUFFER(flat_field->accumulators), INT(scan->column_count),
                            INT(frame_count), INT(count_candidates(flat_field, frame_count)),
                            FLOAT(is_integer ? MIN_ZINGER_COUNTS : 0),
                            BUFFER(uses_zinger_filter ? flat_field->single_frame : mean)));
    if (!uses_zinger_filter)
        return;
    struct image_view source = image_view_from_buffer(
        flat_field->single_frame, (struct range){0, 1}, block->rows, scan->column_count);
    struct image_view destination = source;
    destination.buffer = mean;
    zinger_filter_enqueue(flat_field->zinger_kernel, &source, &destination);
}

void flat_field_add_block(struct flat_field *flat_field, const struct frame_region *block,
                          const struct buffer *samples)
{
    const struct scan *scan = flat_field->params->scan;
    const struct range block_frames = index_list_get_bounds(block->frames);
    for (size_t group = 0; group < count_groups(flat_field->params, block->stack); group++) {
        const struct range frames = get_group_frames(scan, block->stack, group);
        const size_t first = size_max(frames.first, block_frames.first);
        const size_t end = size_min(frames.end, block_frames.end);
        if (first >= end)
            continue;
        kernel_launch(flat_field->accumulate_kernel, get_plane_grid(flat_field, block->rows),
                      ARGUMENTS(SAMPLES(scan, block, samples), INT(first - block_frames.first),
                                INT(end - block_frames.first), INT(first - frames.first),
                                INT(count_candidates(flat_field, range_get_length(frames))),
                                BUFFER(flat_field->accumulators)));
        if (end < frames.end)
            continue;
        average_frames(flat_field, block, range_get_length(frames));
        if (block->stack == STACK_DARKS)
            finish_darks(flat_field, block->rows);
        else
            compute_responses(flat_field, block->rows, group);
    }
}
