#include "driver/sweep.h"

#include "base/text.h"
#include "driver/contact_sheet.h"
#include "driver/report.h"
#include "driver/run_shifts.h"
#include "input/input.h"
#include "job/number.h"
#include "output/siblings.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

constexpr int STEPS_PER_SIDE = 20;

struct sweep {
    struct sweep_request request; /* with the values filled in */
    bool is_of_centers;
    const struct job *job; /* as requested */
    struct job middle_job; /* at the middle value; the run's job */
    struct job slice_job;  /* the same, with input.rows set to the swept row */
    struct run run;
    size_t detector_row;
    struct range slice;
    struct resolved_params resolved[SWEEP_MAX_VALUES]; /* by value */

    const char *keywords[SWEEP_MAX_VALUES]; /* by value, for a key that takes keywords */
    double frame_centers[SWEEP_MAX_VALUES]; /* the swept centres, from the first of input.columns */
    struct slice_labels labels[2];
    struct slab_sink output_sink;
    bool has_begun_output;
    struct contact_sheet *sheet;
    struct pipeline_totals totals;
};

/* The parameters at one value. They point to the job in the same struct. */
struct trial {
    struct job job;
    struct recon_params params;
};

static bool is_swept_key(const struct sweep *sweep, const char *key)
{
    return strcmp(sweep->request.key, key) == 0;
}

static bool build_job(const struct sweep *sweep, size_t index, struct job *job, struct error *error)
{
    *job = *sweep->job;
    return (sweep->request.count == 0 ||
            job_set(job, sweep->request.key,
                    sweep_format_value(&sweep->request, sweep->request.values[index]).text,
                    error)) &&
           job_check(job, error);
}

static void select_row(struct job *job, size_t detector_row)
{
    job->input.rows =
        (struct setting){SETTING_GIVEN, .values = {(double)detector_row, (double)detector_row + 1}};
}

/* Local. Call recon_params_destroy whatever it returns. */
static bool trial_create(struct trial *trial, const struct sweep *sweep, size_t index,
                         struct error *error)
{
    trial->params = (struct recon_params){};
    if (!build_job(sweep, index, &trial->job, error))
        return false;
    select_row(&trial->job, sweep->detector_row);
    return run_create_params(&sweep->run, &trial->job, &sweep->resolved[index], &trial->params,
                             error);
}

static bool choose_row(struct sweep *sweep, const struct geometry *geometry, struct error *error)
{
    const struct setting *row = &sweep->request.row;
    const struct range slices = geometry->grid.z;
    /* A tilt rotates the axis about the middle row, where it has no effect. */
    const size_t divisor = is_swept_key(sweep, "geometry.tilt") ? 4 : 2;
    const size_t default_slice = slices.first + range_get_length(slices) / divisor;
    const struct range rows_from_default = geometry_get_detector_rows(
        geometry, (struct range){default_slice, geometry->grid.slice_count});
    sweep->detector_row =
        row->state == SETTING_GIVEN ? (size_t)row->value : rows_from_default.first;
    const size_t slice = geometry_get_slice_at_row(geometry, sweep->detector_row);
    sweep->slice = (struct range){slice, slice + 1};
    sweep->slice_job = sweep->middle_job;
    select_row(&sweep->slice_job, sweep->detector_row);
    return sweep->detector_row < rows_from_default.end ||
           fail(error, STATUS_INVALID, "--row %zu is beyond the scan's last row, %zu",
                sweep->detector_row, rows_from_default.end - 1);
}

/* Checks the job at one value, and extends `rows` by the detector rows that it needs. */
static bool add_value_rows(const struct sweep *sweep, size_t index, const struct geometry *expected,
                           struct range *rows, struct error *error)
{
    struct job job;
    if (!build_job(sweep, index, &job, error) ||
        !recon_params_check(&job, input_get_scan(sweep->run.driver->input), error))
        return false;
    if (sweep->is_of_centers)
        return true;
    struct provisional_params actual;
    struct range value_rows;
    const bool ok = run_create_provisional_params(&sweep->run, &job, false, &actual, error) &&
                    ((actual.params.geometry.column_count == expected->column_count &&
                      actual.params.geometry.row_count == expected->row_count) ||
                     fail(error, STATUS_INVALID, "--key %s changes the size of the slices",
                          sweep->request.key)) &&
                    run_find_detector_rows(&sweep->run, &job, &sweep->slice, 1, &value_rows, error);
    if (ok)
        *rows = range_get_hull(*rows, value_rows);
    recon_params_destroy(&actual.params);
    return ok;
}

/* Local. Chooses the slice, and finds the detector rows that it needs at any of the values. */
static bool select_input(struct sweep *sweep, struct range *rows, struct error *error)
{
    const struct run *run = &sweep->run;
    struct provisional_params middle;
    bool ok = run_create_provisional_params(run, run->job, false, &middle, error) &&
              choose_row(sweep, &middle.params.geometry, error) &&
              run_find_detector_rows(run, run->job, &sweep->slice, 1, rows, error);
    for (size_t i = 0; ok && i < sweep->request.count; i++)
        ok = add_value_rows(sweep, i, &middle.params.geometry, rows, error);
    recon_params_destroy(&middle.params);
    return ok;
}

/* Local. Fails if the centre is not valid for the job. */
static bool find_field_of_view(const struct sweep *sweep, const struct resolved_params *resolved,
                               bool *is_extended, struct error *error)
{
    struct recon_params params;
    const bool ok = run_create_params(&sweep->run, &sweep->slice_job, resolved, &params, error);
    *is_extended = params.geometry.is_extended;
    recon_params_destroy(&params);
    return ok;
}

/* Omits the centres that are off the detector or have another field of view than `middle`. */
static bool generate_centers(struct sweep *sweep, const struct resolved_params *middle, double step,
                             struct error *error)
{
    struct sweep_request *request = &sweep->request;
    const double radius = STEPS_PER_SIDE * step;
    bool is_middle_extended, is_extended;
    if (!find_field_of_view(sweep, middle, &is_middle_extended, error) ||
        !sweep_set_range(request, middle->center - radius, middle->center + radius, step, error))
        return false;
    size_t valid_count = 0;
    for (size_t i = 0; i < request->count; i++) {
        struct resolved_params resolved = *middle;
        struct error unused;
        resolved.center = request->values[i];
        if (find_field_of_view(sweep, &resolved, &is_extended, &unused) &&
            is_extended == is_middle_extended)
            request->values[valid_count++] = resolved.center;
    }
    request->count = valid_count;
    return valid_count > 0 ||
           fail(error, STATUS_INVALID, "--step %g leaves no centre to try", step);
}

/* Users sweep when the search refuses a scan, so that refusal is only a warning here. */
static bool resolve_centers(struct sweep *sweep, struct error *error)
{
    struct sweep_request *request = &sweep->request;
    struct run *run = &sweep->run;
    const struct job_geometry *geometry = &run->job->geometry;
    const double column_count = (double)run->source->scan->column_count;
    double step = SWEEP_DEFAULT_STEP * (double)run->job->input.binning;
    struct resolved_params resolved;
    if (!run_find_axis(run, run->job, &resolved, error)) {
        if (error->status != STATUS_INVALID)
            return false;
        log_warning(&run->context, "sweeping without the search, which says: %s", error->message);
        const bool has_center = geometry->center.state == SETTING_GIVEN;
        resolved = (struct resolved_params){
            .center = has_center ? geometry->center.value
                                 : (double)run->source->scan->first_column + (column_count - 1) / 2,
            .center_confidence = NAN,
            .tilt = geometry->tilt.state == SETTING_GIVEN ? geometry->tilt.value : 0};
        if (!has_center)
            step *= ceil(column_count / 10 / STEPS_PER_SIDE / step);
    }
    step = request->step > 0 ? request->step : step;
    if (request->count == 0 &&
        !comm_sync_error(run->context.comm, generate_centers(sweep, &resolved, step, error), error))
        return false;
    for (size_t i = 0; i < request->count; i++)
        sweep->resolved[i] = (struct resolved_params){
            .center = request->values[i], .center_confidence = NAN, .tilt = resolved.tilt};
    return true;
}

/* Of the keys that can be swept, only the tilt affects the search. */
static bool resolve_axes(struct sweep *sweep, struct error *error)
{
    for (size_t i = 0; i < sweep->request.count; i++) {
        struct job job;
        sweep->resolved[i] = sweep->resolved[0];
        if ((i == 0 || is_swept_key(sweep, "geometry.tilt")) &&
            !(build_job(sweep, i, &job, error) &&
              run_find_axis(&sweep->run, &job, &sweep->resolved[i], error)))
            return false;
    }
    return true;
}

static bool check_same_field_of_view(const struct sweep *sweep, struct error *error)
{
    const struct geometry *expected = &sweep->run.params.geometry;
    bool ok = true;
    for (size_t i = 0; ok && i < sweep->request.count; i++) {
        struct trial trial;
        ok = trial_create(&trial, sweep, i, error) &&
             (trial.params.geometry.is_extended == expected->is_extended ||
              fail(error, STATUS_INVALID,
                   "the centres %g and %g differ in their field of view, and so in the size of "
                   "their slices: give geometry.field_of_view as normal or extended",
                   sweep->resolved[i].center, sweep->run.params.resolved.center));
        recon_params_destroy(&trial.params);
    }
    return comm_sync_error(sweep->run.context.comm, ok, error);
}

/* The pipeline may run several times for one output. */
static bool begin_output(void *state, const struct partition *partition, struct error *error)
{
    struct sweep *sweep = state;
    if (sweep->has_begun_output)
        return true;
    sweep->has_begun_output = true;
    return sweep->output_sink.begin(sweep->output_sink.state, partition, error);
}

/* A slab that is scored and written concurrently, and released when both are done. */
struct shared_slab {
    struct slab slab;
    struct contact_sheet *sheet;
    _Atomic int reference_count;
};

static void release_shared_slab(void *owner)
{
    struct shared_slab *shared = owner;
    if (--shared->reference_count > 0)
        return;
    slab_release(&shared->slab);
    free(shared);
}

static bool score_slab(void *user_data, struct error *error)
{
    struct shared_slab *shared = user_data;
    const bool ok = contact_sheet_add(shared->sheet, &shared->slab, error);
    release_shared_slab(shared);
    return ok;
}

static bool score_and_write_slab(void *state, const struct slab *slab, struct error *error)
{
    const struct sweep *sweep = state;
    const struct comm *comm = sweep->run.context.comm;
    struct shared_slab *shared = allocate_array(1, sizeof *shared, error);
    if (!comm_sync_error(comm, shared != nullptr, error) ||
        !contact_sheet_choose_crop(sweep->sheet, slab, error)) {
        slab_release(slab);
        free(shared);
        return false;
    }
    *shared = (struct shared_slab){*slab, sweep->sheet, 2};
    const struct slab reference = {slab->range, slab->voxels, release_shared_slab, shared};
    struct thread scorer;
    struct error score_error;
    const bool has_thread = thread_start(&scorer, score_slab, shared, &score_error);
    const bool is_scored_inline = !has_thread && score_slab(shared, &score_error);
    const bool is_written = sweep->output_sink.write(sweep->output_sink.state, &reference, error);
    const bool is_scored = has_thread ? thread_join(&scorer, &score_error) : is_scored_inline;
    if (is_written && !is_scored)
        *error = score_error;
    return is_written && comm_sync_error(comm, is_scored, error);
}

/* Each rank computes one value at a time, with its own parameters. */
static bool run_trials(struct sweep *sweep, struct slice_selection selection,
                       const struct slab_sink *sink, struct error *error)
{
    const struct context *context = &sweep->run.context;
    const struct range values = selection.outputs;
    const size_t rank_count = comm_get_size(context->comm);
    bool ok = true;
    for (size_t round = 0; ok && round < divide_up(values.end, rank_count); round++) {
        if (comm_allreduce_any(context->comm, context_is_cancelled(context)))
            return fail(error, STATUS_STOPPED, "stopped on request");
        selection.outputs = range_get_part(values, rank_count, round);
        const size_t index =
            size_min(selection.outputs.first + comm_get_rank(context->comm), values.end - 1);
        struct trial trial;
        ok = comm_sync_error(context->comm, trial_create(&trial, sweep, index, error), error);
        if (ok) {
            const struct pipeline_setup setup =
                run_get_pipeline_setup(&sweep->run, &trial.params, selection);
            ok = pipeline_run(&setup, sink, &sweep->totals, error);
        }
        recon_params_destroy(&trial.params);
    }
    return ok;
}

static bool compute_slices(struct sweep *sweep, struct error *error)
{
    const struct sweep_request *request = &sweep->request;
    const struct recon_params *params = &sweep->run.params;
    for (size_t i = 0; request->keywords && i < request->count; i++)
        sweep->keywords[i] = request->keywords[(size_t)request->values[i]];
    sweep->labels[0] =
        (struct slice_labels){.name = strrchr(request->key, '.') + 1,
                              .values = request->values,
                              .texts = request->keywords ? sweep->keywords : nullptr};
    sweep->labels[1] = (struct slice_labels){.name = "sharpness",
                                             .values = contact_sheet_get_scores(sweep->sheet)};
    const struct output_plan plan = {.params = params,
                                     .slice_count = request->count,
                                     .labels = sweep->labels,
                                     .label_count = COUNT_OF(sweep->labels)};
    sweep->output_sink = output_create_sink(sweep->run.output, &plan);
    struct slab_sink sink = sweep->output_sink;
    sink.state = sweep;
    sink.begin = begin_output;
    sink.write = score_and_write_slab;
    sink.checkpoint = nullptr;

    struct slice_selection selection = {
        .slices = {.count = request->count, .first = sweep->slice.first, .step = 0},
        .outputs = {0, request->count}};
    if (!sweep->is_of_centers || preprocess_uses_center(params))
        return run_trials(sweep, selection, &sink, error);
    for (size_t i = 0; i < request->count; i++)
        sweep->frame_centers[i] = request->values[i] - (double)params->scan->first_column;
    selection.centers = sweep->frame_centers;
    const struct pipeline_setup setup = run_get_pipeline_setup(&sweep->run, params, selection);
    return pipeline_run(&setup, &sink, &sweep->totals, error);
}

/* A tilt that the search found needs more detector rows. */
static bool prepare_tilted_rows(struct sweep *sweep, struct error *error)
{
    struct run *run = &sweep->run;
    struct range rows;
    return run->automatic_tilt == 0 ||
           (comm_sync_error(run->context.comm, select_input(sweep, &rows, error), error) &&
            run_prepare_input(run, &rows, 1, error));
}

/* The rows are selected again, because vertical shifts widen their margins. */
static bool resolve_params(struct sweep *sweep, struct error *error)
{
    struct run *run = &sweep->run;
    struct range rows;
    return run_resolve_shifts(run, error) &&
           comm_sync_error(run->context.comm, select_input(sweep, &rows, error), error) &&
           run_prepare_input(run, &rows, 1, error) && run_check_consistency(run, error) &&
           (sweep->is_of_centers ? resolve_centers(sweep, error) : resolve_axes(sweep, error)) &&
           prepare_tilted_rows(sweep, error) &&
           run_set_params(run, &sweep->slice_job, &sweep->resolved[sweep->request.count / 2],
                          error) &&
           run_bind_device(run, error) && check_same_field_of_view(sweep, error);
}

static bool save_contact_sheet(const struct sweep *sweep, struct sweep_result *result,
                               struct error *error)
{
    char title[128];
    text_format(title, sizeof title, "%s, row %zu", sweep->labels[0].name, sweep->detector_row);
    return siblings_get_preview_path(result->output_path, result->image_path, error) &&
           contact_sheet_save(sweep->sheet, title, &sweep->labels[0], result->image_path, error);
}

static bool compute_output(struct sweep *sweep, struct sweep_result *result, struct error *error)
{
    const struct sweep_request *request = &sweep->request;
    const struct context *context = &sweep->run.context;
    log_info(context, "Row %zu at %zu values of %s, from %s to %s.", sweep->detector_row,
             request->count, request->key, sweep_format_value(request, request->values[0]).text,
             sweep_format_value(request, request->values[request->count - 1]).text);
    sweep->sheet =
        contact_sheet_create(context, &sweep->run.params.geometry, request->count, error);
    if (!comm_sync_error(context->comm, sweep->sheet != nullptr, error) ||
        !compute_slices(sweep, error))
        return false;
    result->sharpest_value = request->values[contact_sheet_gather(sweep->sheet)];
    return report_finish_output(&sweep->run, &sweep->totals, error) &&
           comm_sync_error(context->comm,
                           !comm_is_root(context->comm) || save_contact_sheet(sweep, result, error),
                           error);
}

static bool sweep_scan(struct sweep *sweep, struct sweep_result *result, struct error *error)
{
    const struct sweep_request *request = &sweep->request;
    struct run *run = &sweep->run;
    struct range rows;
    if (!comm_sync_error(run->context.comm, select_input(sweep, &rows, error), error))
        return false;
    char variant[256];
    text_format(variant, sizeof variant, "a sweep of %s at row %zu, step %g, values %016" PRIx64,
                request->key, sweep->detector_row, request->step,
                hash_bytes(HASH_START, request->values, request->count * sizeof *request->values));
    if (!run_open_output(run, sweep->job, variant, false, error))
        return false;
    memcpy(result->output_path, run->output_path, sizeof result->output_path);
    return run->output_state.is_complete ||
           (resolve_params(sweep, error) && compute_output(sweep, result, error));
}

static bool check_key_has_effect(const struct sweep *sweep, struct error *error)
{
    return !key_is_in_section(key_find(sweep->request.key), "preprocess.phase") ||
           is_swept_key(sweep, "preprocess.phase.method") ||
           sweep->job->preprocess.phase.method == PHASE_PAGANIN ||
           fail(error, STATUS_INVALID,
                "--key %s has no effect unless preprocess.phase.method is paganin",
                sweep->request.key);
}

static bool try_sweep(struct driver *driver, const struct job *job,
                      const struct sweep_request *request, struct sweep_result *result,
                      struct error *error)
{
    *result = (struct sweep_result){.sharpest_value = NAN};
    struct sweep *sweep = allocate_array(1, sizeof *sweep, error);
    bool ok = comm_sync_error(driver->context->comm, sweep != nullptr, error);
    if (ok) {
        sweep->request = *request;
        sweep->job = job;
        sweep->is_of_centers = is_swept_key(sweep, SWEEP_CENTER_KEY);
        ok = check_key_has_effect(sweep, error) &&
             build_job(sweep, request->count / 2, &sweep->middle_job, error);
    }
    if (ok) {
        driver_warm_up(driver, &sweep->middle_job);
        ok = run_open(&sweep->run, driver, &sweep->middle_job, error) &&
             sweep_scan(sweep, result, error);
        run_close(&sweep->run);
        contact_sheet_destroy(sweep->sheet);
    }
    free(sweep);
    return ok;
}

bool driver_sweep(struct driver *driver, const struct job *job, const struct sweep_request *request,
                  struct sweep_result *result, struct error *error)
{
    return try_sweep(driver, job, request, result, error) ||
           (driver_enable_kernel_fallback(driver, job, error) &&
            try_sweep(driver, job, request, result, error));
}
