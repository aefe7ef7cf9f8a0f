#include "preprocess/stripes_dense.h"

#include "preprocess/stripes_sorting.h"

#include <math.h>
#include <stdio.h>

constexpr int PLANE_COUNT = 13;
constexpr int ROW_STATISTIC_COUNT = 3;
constexpr int COLUMNS_PER_RADIUS = 128;
constexpr int MIN_RADIUS = 2;
constexpr int MAX_RADIUS = 10; /* at a stripe_strength of 1 */

enum dense_step {
    AVERAGE_PROFILES,
    MEASURE_RESIDUALS,
    MEASURE_ROWS,
    CLASSIFY_COLUMNS,
    AVERAGE_SORTED,
    SMOOTH_MASKS,
    WEIGH_ROWS,
    SELECT_OFFSETS,
    SMOOTH_CORRECTED_RANKS,
    AVERAGE_SMOOTHED,
    FIND_REMAINDERS,
    STORE_RANKS,
    DENSE_STEP_COUNT
};

static const char *const kernel_names[DENSE_STEP_COUNT] = {
    "average_segments",       "measure_residuals", "measure_rows",    "classify_columns",
    "average_sorted",         "smooth_masks",      "weigh_rows",      "select_offsets",
    "smooth_corrected_ranks", "average_smoothed",  "find_remainders", "store_ranks"};

struct dense_filter {
    struct stripe_evidence evidence;
    struct column_sorter sorter;
    struct kernel *kernels[DENSE_STEP_COUNT], *subtract_medians;
    struct buffer *smoothed;          /* [row][column][rank] */
    struct buffer *means, *residuals; /* [row][segment][column]: of profiles, then of quantiles */
    struct buffer *statistics, *rows;
};

struct dense_filter *dense_filter_create(struct workspace *workspace, const struct stripes *stripes,
                                         const struct stripe_evidence *evidence,
                                         struct buffer *scratch)
{
    struct dense_filter *filter = workspace_allocate(workspace, 1, sizeof *filter);
    if (!filter)
        return nullptr;
    const size_t row_count = stripes->rows_per_pass,
                 column_count = stripes->params->geometry.column_count;
    const int radius =
        (int)((double)size_clamp(column_count / COLUMNS_PER_RADIUS, MIN_RADIUS, MAX_RADIUS) *
              fmax(stripes->params->job->preprocess.stripe_strength, 1));
    const char *files = "image_view.cl stripes_profiles.cl stripes_sorting.cl stripes_dense.cl";
    char options[64], wide_options[64];
    snprintf(options, sizeof options, "-DWINDOW=%d -DPLANE_COUNT=%d", 2 * radius + 1, PLANE_COUNT);
    snprintf(wide_options, sizeof wide_options, "-DWINDOW=%d", 6 * radius + 1);
    *filter = (struct dense_filter){
        .evidence = *evidence,
        .sorter = column_sorter_create(workspace, stripes, files, options),
        .subtract_medians = kernel_create(workspace, "image_view.cl stripes_sorting.cl",
                                          wide_options, "subtract_medians"),
        .smoothed = scratch,
        .means = create_float_buffer(workspace, evidence->segment_count, row_count, column_count),
        .residuals =
            create_float_buffer(workspace, evidence->segment_count, row_count, column_count),
        .statistics = create_float_buffer(workspace, PLANE_COUNT, row_count, column_count),
        .rows = create_float_buffer(workspace, ROW_STATISTIC_COUNT, row_count, 1)};
    for (enum dense_step step = 0; step < DENSE_STEP_COUNT; step++)
        filter->kernels[step] = kernel_create(workspace, files, options, kernel_names[step]);
    return filter;
}

static void subtract_medians(const struct dense_filter *filter, size_t row_count,
                             size_t column_count)
{
    const size_t line_count = row_count * filter->evidence.segment_count;
    kernel_launch(filter->subtract_medians,
                  get_column_grid(line_count, divide_up(column_count, SORTED_COLUMNS_PER_ITEM), 1),
                  ARGUMENTS(BUFFER(filter->means), INT(line_count), INT(column_count),
                            BUFFER(filter->residuals)));
}

void dense_filter_enqueue(const struct dense_filter *filter, const struct stripes *stripes,
                          const struct sinograms *sinograms)
{
    const struct recon_params *params = stripes->params;
    const struct stripe_evidence *evidence = &filter->evidence;
    const size_t projection_count = params->geometry.projection_count,
                 column_count = params->geometry.column_count, row_count = sinograms->row_count;
    const struct grid per_row = {{row_count}, {1}},
                      per_column = get_column_grid(column_count, row_count, 1),
                      per_segment =
                          get_column_grid(column_count, evidence->segment_count, row_count);
    const struct buffer *keys = column_sorter_enqueue(&filter->sorter, stripes, sinograms);
#define DENSE_ARGUMENTS                                                                            \
    SINOGRAMS(sinograms, params), INT(evidence->segment_count), BUFFER(stripes->angle_order),      \
        BUFFER(keys), BUFFER(filter->smoothed), BUFFER(filter->means), BUFFER(filter->residuals),  \
        BUFFER(filter->statistics), BUFFER(filter->rows)
    const struct argument *arguments = ARGUMENTS(DENSE_ARGUMENTS);
    const struct argument *evidence_arguments = ARGUMENTS(
        DENSE_ARGUMENTS, BUFFER(evidence->deviations), BUFFER(evidence->median_deviations),
        BUFFER(evidence->jitters), FLOAT(evidence->flat_noise_ratio), FLOAT(evidence->center),
        FLOAT(params->job->preprocess.stripe_strength));

    kernel_launch(filter->kernels[AVERAGE_PROFILES], per_segment,
                  ARGUMENTS(SINOGRAMS(sinograms, params), BUFFER(stripes->angle_order),
                            BUFFER(filter->means), BUFFER(filter->residuals)));
    subtract_medians(filter, row_count, column_count);
    kernel_launch(filter->kernels[MEASURE_RESIDUALS], per_column, evidence_arguments);
    kernel_launch(filter->kernels[MEASURE_ROWS], per_row, evidence_arguments);
    kernel_launch(filter->kernels[CLASSIFY_COLUMNS], per_column, evidence_arguments);

    kernel_launch(filter->kernels[AVERAGE_SORTED], per_segment, arguments);
    subtract_medians(filter, row_count, column_count);
    kernel_launch(filter->kernels[SMOOTH_MASKS], per_column, arguments);
    kernel_launch(filter->kernels[WEIGH_ROWS], per_row, evidence_arguments);
    kernel_launch(filter->kernels[SELECT_OFFSETS], per_segment, arguments);

    kernel_launch(filter->kernels[SMOOTH_CORRECTED_RANKS],
                  get_column_grid(projection_count,
                                  divide_up(column_count, SORTED_COLUMNS_PER_ITEM), row_count),
                  arguments);
    kernel_launch(filter->kernels[AVERAGE_SMOOTHED], per_segment, arguments);
    kernel_launch(filter->kernels[FIND_REMAINDERS], per_segment, arguments);
    kernel_launch(filter->kernels[STORE_RANKS],
                  get_column_grid(projection_count, column_count, row_count), arguments);
}
