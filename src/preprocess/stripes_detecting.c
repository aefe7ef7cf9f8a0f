/* Detects each kind of stripe in turn, corrects the columns that it finds, and then filters
 * the dense stripes that remain.
 * The kernels define each search's criteria, and doc/quality.md gives the overview. */
#include "preprocess/phase.h"
#include "preprocess/stage.h"
#include "preprocess/stripes_dense.h"

#include <math.h>

constexpr int MAX_SEGMENT_COUNT = 32;
constexpr int MIN_PROJECTION_COUNT = 16;
constexpr int PROJECTIONS_PER_ITEM = 8;
constexpr int SOFT_EDGE_SPAN = 3;

enum step {
    AVERAGE_SEGMENTS,
    MEASURE_COLUMNS,
    FIND_EDGES,
    FIND_DEVIATIONS,
    REDUCE_SEGMENTS,
    PROPOSE_NARROW,
    PROPOSE_SPIKES,
    FIND_STEPS,
    PROPOSE_WIDE,
    PROPOSE_FAINT,
    APPLY_PROPOSALS,
    FIND_HEIGHTS,
    FIND_BOUNDS,
    FIND_WALLS,
    EXCLUDE_WALLS,
    FIND_RESIDUALS,
    SUBTRACT_STRIPES,
    UNDO_LOGARITHM,
    UNBLUR,
    FIND_CHANGES,
    BLUR_CHANGES,
    STEP_COUNT
};

static const char *const kernel_names[STEP_COUNT] = {
    "average_segments", "measure_columns",  "find_edges",     "find_deviations", "reduce_segments",
    "propose_narrow",   "propose_spikes",   "find_steps",     "propose_wide",    "propose_faint",
    "apply_proposals",  "find_heights",     "find_bounds",    "find_walls",      "exclude_walls",
    "find_residuals",   "subtract_stripes", "undo_logarithm", "unblur",          "find_changes",
    "blur_changes"};

struct search {
    size_t projection_count, segment_count, column_count;
    double center;
    double flat_noise_ratio; /* the flats' noise in an edge, divided by a column's jitter */
    struct kernel *kernels[STEP_COUNT];

    struct buffer *profiles, *by_segment[2];     /* [row][segment][column] */
    struct buffer *medians, *jumps, *spreads;    /* [row][column], reduced over the segments */
    struct buffer *jitters, *variations, *steps; /* [row][column] */
    struct buffer *proposals, *offsets, *bounds;
    struct buffer *residuals;

    struct buffer *unblurred; /* only after Paganin's filter */
    struct row_kernel blur;

    struct dense_filter *dense_filter; /* nullptr at a stripe_strength of 0 */

    size_t row_count; /* of the current pass */
    bool has_bounds;
};

#define PROFILES(search)                                                                           \
    BUFFER((search)->profiles), BUFFER((search)->offsets), INT((search)->column_count)
#define EDGES(search)                                                                              \
    BUFFER((search)->medians), BUFFER((search)->jumps), BUFFER((search)->spreads),                 \
        BUFFER((search)->jitters), FLOAT((search)->flat_noise_ratio), FLOAT((search)->center),     \
        INT((search)->column_count)

/* A single flat is often an average already, so fewer than eight count as eight. */
static double compute_flat_noise_ratio(const struct recon_params *params)
{
    const struct scan *scan = params->scan;
    if (params->job->input.signal != SIGNAL_COUNTS || scan->flat_group_count == 0)
        return 0;
    return 0.4 /
           sqrt(fmax((double)scan->stacks[STACK_FLATS].frame_count / (double)scan->flat_group_count,
                     8));
}

static void *create_search(struct workspace *workspace, const struct stripes *stripes)
{
    const struct recon_params *params = stripes->params;
    struct search *search = workspace_allocate(workspace, 1, sizeof *search);
    if (!search)
        return nullptr;
    const size_t row_count = stripes->rows_per_pass, column_count = params->geometry.column_count;
    const size_t segment_count = size_min(MAX_SEGMENT_COUNT, params->geometry.projection_count / 2);
    const double center = geometry_bin_coordinate(&params->geometry, params->geometry.center);
    *search = (struct search){
        .projection_count = params->geometry.projection_count,
        .segment_count = segment_count,
        .column_count = column_count,
        .center = isfinite(center) ? center : ((double)column_count - 1) / 2,
        .flat_noise_ratio = compute_flat_noise_ratio(params),
        .profiles = create_float_buffer(workspace, segment_count, row_count, column_count),
        .by_segment = {create_float_buffer(workspace, segment_count, row_count, column_count),
                       create_float_buffer(workspace, segment_count, row_count, column_count)},
        .medians = create_float_buffer(workspace, 1, row_count, column_count),
        .jumps = create_float_buffer(workspace, 1, row_count, column_count),
        .spreads = create_float_buffer(workspace, 1, row_count, column_count),
        .jitters = create_float_buffer(workspace, 1, row_count, column_count),
        .variations = create_float_buffer(workspace, 1, row_count, column_count),
        .steps = create_float_buffer(workspace, 2, row_count, column_count),
        .proposals = create_float_buffer(workspace, 1, row_count, column_count),
        .offsets = create_float_buffer(workspace, 1, row_count, column_count),
        .bounds = create_float_buffer(workspace, 2, row_count, column_count)};
    search->residuals =
        create_float_buffer(workspace, params->geometry.projection_count, row_count, column_count);
    if (phase_stage.is_enabled(params)) {
        search->unblurred = create_float_buffer(workspace, params->geometry.projection_count,
                                                row_count, column_count);
        search->blur = phase_create_row_kernel(workspace, params);
    }
    for (enum step step = 0; step < STEP_COUNT; step++)
        search->kernels[step] = kernel_create(workspace,
                                              "image_view.cl stripes_profiles.cl stripes_full.cl "
                                              "stripes_partial.cl stripes_blurred.cl",
                                              "", kernel_names[step]);
    /* detect_faint_stripes, the last search, leaves the deviations in these buffers. */
    const struct stripe_evidence evidence = {.segment_count = segment_count,
                                             .deviations = search->by_segment[0],
                                             .median_deviations = search->medians,
                                             .jitters = search->jitters,
                                             .flat_noise_ratio = search->flat_noise_ratio,
                                             .center = search->center};
    if (params->job->preprocess.stripe_strength > 0)
        search->dense_filter =
            dense_filter_create(workspace, stripes, &evidence, search->residuals);
    return search;
}

static void launch_per_column(const struct search *search, enum step step,
                              const struct argument *arguments)
{
    kernel_launch(search->kernels[step],
                  get_column_grid(search->column_count, search->row_count, 1), arguments);
}

static void launch_per_segment(const struct search *search, enum step step,
                               const struct argument *arguments)
{
    kernel_launch(search->kernels[step],
                  get_column_grid(search->column_count, search->segment_count, search->row_count),
                  arguments);
}

static void launch_per_pixel(const struct search *search, enum step step,
                             const struct argument *arguments)
{
    kernel_launch(search->kernels[step],
                  get_column_grid(search->column_count,
                                  divide_up(search->projection_count, PROJECTIONS_PER_ITEM),
                                  search->row_count),
                  arguments);
}

static void reduce_segments(const struct search *search, const struct buffer *values,
                            struct buffer *medians)
{
    launch_per_column(search, REDUCE_SEGMENTS,
                      ARGUMENTS(BUFFER(values), INT(search->segment_count),
                                INT(search->column_count), BUFFER(medians),
                                BUFFER(search->spreads)));
}

static void find_edges(const struct search *search, int span)
{
    launch_per_segment(search, FIND_EDGES,
                       ARGUMENTS(PROFILES(search), INT(span), BUFFER(search->by_segment[0]),
                                 BUFFER(search->by_segment[1])));
    reduce_segments(search, search->by_segment[1], search->jumps);
    reduce_segments(search, search->by_segment[0], search->medians); /* last, for its spreads */
}

static void apply_proposals(const struct search *search, int span)
{
    launch_per_column(search, APPLY_PROPOSALS,
                      ARGUMENTS(BUFFER(search->proposals), INT(span), INT(search->has_bounds),
                                BUFFER(search->bounds), INT(search->column_count),
                                BUFFER(search->offsets)));
}

/* Until the partial stripes are known, an unsteady run may be one of them. */
static void apply_narrow_proposals(const struct search *search, int span)
{
    launch_per_column(
        search, PROPOSE_NARROW,
        ARGUMENTS(EDGES(search), BUFFER(search->proposals), INT(span), INT(!search->has_bounds)));
    apply_proposals(search, span);
}

static void detect_narrow_stripes(const struct search *search, int span)
{
    find_edges(search, span);
    apply_narrow_proposals(search, span);
}

static void detect_wide_stripes(const struct search *search)
{
    find_edges(search, 1);
    launch_per_column(search, FIND_STEPS, ARGUMENTS(EDGES(search), BUFFER(search->steps)));
    kernel_launch(search->kernels[PROPOSE_WIDE], (struct grid){{search->row_count}, {1}},
                  ARGUMENTS(BUFFER(search->steps), FLOAT(search->center), INT(search->column_count),
                            BUFFER(search->proposals)));
    apply_proposals(search, 1);
}

static void detect_partial_stripes(struct search *search, double angular_range)
{
    find_edges(search, 1);
    launch_per_segment(
        search, FIND_HEIGHTS,
        ARGUMENTS(PROFILES(search), FLOAT(search->center), BUFFER(search->by_segment[0])));
    launch_per_column(search, FIND_BOUNDS,
                      ARGUMENTS(EDGES(search), BUFFER(search->by_segment[0]),
                                INT(search->segment_count), FLOAT(angular_range),
                                BUFFER(search->variations), BUFFER(search->bounds)));
    search->has_bounds = true;
    apply_narrow_proposals(search, 1);
}

static void detect_spikes(const struct search *search)
{
    find_edges(search, 1);
    launch_per_column(search, PROPOSE_SPIKES, ARGUMENTS(EDGES(search), BUFFER(search->proposals)));
    apply_proposals(search, 1);
}

static void exclude_walls(const struct search *search)
{
    find_edges(search, 1);
    launch_per_column(search, FIND_WALLS,
                      ARGUMENTS(EDGES(search), BUFFER(search->offsets), BUFFER(search->bounds),
                                INT(search->unblurred != nullptr), BUFFER(search->proposals)));
    launch_per_column(search, EXCLUDE_WALLS,
                      ARGUMENTS(BUFFER(search->proposals), INT(search->column_count),
                                BUFFER(search->offsets), BUFFER(search->bounds)));
}

static void detect_faint_stripes(const struct search *search)
{
    const double min_jitter_ratio =
        fmax(2 / sqrt((double)search->projection_count), 1.25 * search->flat_noise_ratio);
    launch_per_segment(search, FIND_DEVIATIONS,
                       ARGUMENTS(PROFILES(search), BUFFER(search->by_segment[0])));
    reduce_segments(search, search->by_segment[0], search->medians);
    launch_per_column(search, PROPOSE_FAINT,
                      ARGUMENTS(BUFFER(search->medians), BUFFER(search->spreads),
                                BUFFER(search->jitters), FLOAT(min_jitter_ratio),
                                FLOAT(search->center), INT(search->column_count),
                                BUFFER(search->proposals)));
    apply_proposals(search, 1);
}

static void detect_and_subtract_stripes(const struct stripes *stripes,
                                        const struct sinograms *sinograms)
{
    struct search *search = stripes->state;
    const struct recon_params *params = stripes->params;
    search->has_bounds = false;
    launch_per_segment(search, AVERAGE_SEGMENTS,
                       ARGUMENTS(SINOGRAMS(sinograms, params), BUFFER(stripes->angle_order),
                                 BUFFER(search->profiles), BUFFER(search->by_segment[0])));
    launch_per_column(search, MEASURE_COLUMNS,
                      ARGUMENTS(BUFFER(search->profiles), BUFFER(search->by_segment[0]),
                                INT(search->segment_count), INT(search->column_count),
                                BUFFER(search->jitters), BUFFER(search->variations),
                                BUFFER(search->offsets)));

    /* Each search sees the profiles minus the offsets so far, so a repeat separates clusters. */
    detect_narrow_stripes(search, 1);
    detect_wide_stripes(search);
    detect_narrow_stripes(search, SOFT_EDGE_SPAN);
    detect_narrow_stripes(search, 1);
    detect_partial_stripes(search, stripes->angular_range);
    detect_spikes(search);
    detect_spikes(search);
    exclude_walls(search);
    detect_faint_stripes(search);

    const struct argument *arguments =
        ARGUMENTS(SINOGRAMS(sinograms, params), BUFFER(stripes->angle_order),
                  BUFFER(search->offsets), BUFFER(search->bounds), BUFFER(search->residuals));
    launch_per_pixel(search, FIND_RESIDUALS, arguments);
    launch_per_pixel(search, SUBTRACT_STRIPES, arguments);
}

static void subtract_blurred_stripes(const struct stripes *stripes,
                                     const struct sinograms *sinograms)
{
    const struct search *search = stripes->state;
    const struct argument *arguments =
        ARGUMENTS(SINOGRAMS(sinograms, stripes->params), BUFFER(search->unblurred),
                  FLOAT(phase_get_decay_length(stripes->params)), BUFFER(search->blur.weights),
                  INT(search->blur.tap_count), BUFFER(search->offsets), BUFFER(search->bounds));
    launch_per_pixel(search, UNDO_LOGARITHM, arguments);
    launch_per_pixel(search, UNBLUR, arguments);
    detect_and_subtract_stripes(stripes,
                                &(struct sinograms){search->unblurred, 0, sinograms->row_count});
    launch_per_pixel(search, FIND_CHANGES, arguments);
    launch_per_pixel(search, BLUR_CHANGES, arguments);
}

static void enqueue_search(const struct stripes *stripes, const struct sinograms *sinograms)
{
    struct search *search = stripes->state;
    search->row_count = sinograms->row_count;
    if (search->unblurred)
        subtract_blurred_stripes(stripes, sinograms);
    else
        detect_and_subtract_stripes(stripes, sinograms);
    if (search->dense_filter)
        dense_filter_enqueue(search->dense_filter, stripes, sinograms);
}

const struct stripe_remover detecting_remover = {MIN_PROJECTION_COUNT, create_search,
                                                 enqueue_search};
