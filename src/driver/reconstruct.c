#include "driver/reconstruct.h"

#include "base/clock.h"
#include "driver/report.h"
#include "driver/run_shifts.h"
#include "driver/value_range.h"
#include "input/input.h"

#include <math.h>
#include <string.h>

static bool has_stored_params(const struct run *run)
{
    return run->output_state.is_complete || run->output_state.resumed_slice_count > 0;
}

static struct slice_selection select_remaining_slices(const struct run *run)
{
    return (struct slice_selection){
        .slices = index_list_from_range(run->slices),
        .outputs = {run->output_state.resumed_slice_count, range_get_length(run->slices)}};
}

static bool prepare_rows(struct run *run, struct error *error)
{
    struct range slices[VALUE_RANGE_MAX_SAMPLES + 1], rows[VALUE_RANGE_MAX_SAMPLES + 1];
    size_t count = has_stored_params(run) ? 0 : value_range_list_samples(run, slices);
    const struct slice_selection remaining = select_remaining_slices(run);
    if (range_get_length(remaining.outputs) > 0)
        slices[count++] = slice_selection_get_bounds(&remaining, remaining.outputs);
    return comm_sync_error(run->context.comm,
                           run_find_detector_rows(run, run->job, slices, count, rows, error),
                           error) &&
           run_prepare_input(run, rows, count, error);
}

/* Takes the axis from an output that has slices, and else from the job or the search. */
static bool resolve_params(struct run *run, struct error *error)
{
    if (!has_stored_params(run) && !run_check_consistency(run, error))
        return false;
    struct resolved_params resolved = run->output_state.stored;
    return (has_stored_params(run) || run_find_axis(run, run->job, &resolved, error)) &&
           run_set_params(run, run->job, &resolved, error) && run_bind_device(run, error);
}

static bool resolve_value_range(struct run *run, struct error *error)
{
    struct resolved_params resolved = run->params.resolved;
    return has_stored_params(run) || run->job->output.dtype == VOXEL_FLOAT32 ||
           (value_range_find(run, resolved.range, error) &&
            run_set_params(run, run->job, &resolved, error));
}

static void log_start(const struct run *run)
{
    const struct context *context = &run->context;
    const struct resolved_params *resolved = &run->params.resolved;
    const struct geometry *geometry = &run->params.geometry;
    if (!isnan(resolved->center_confidence))
        log_info(context, "Centre of rotation: %.2f (confidence %.2f).", resolved->center,
                 resolved->center_confidence);
    if (run->job->geometry.tilt.state == SETTING_AUTO && resolved->tilt != 0)
        log_info(context, "Tilt: %.3f degrees.", resolved->tilt);
    if (run->output_state.resumed_slice_count > 0)
        log_info(context, "Resuming after %zu finished slices.",
                 run->output_state.resumed_slice_count);
    log_info(context,
             "%zu slices of %zu x %zu%s from %zu projections, on %zu x %s (%s kernel, %s).",
             range_get_length(geometry->grid.z), range_get_length(geometry->grid.x),
             range_get_length(geometry->grid.y),
             geometry->is_extended ? " (extended field of view)" : "", geometry->projection_count,
             comm_get_size(context->comm), device_get_entry(run->driver->device)->name,
             run_get_kernel_name(run), fft_get_library_name(run->job->device.fft));
}

static bool compute_volume(struct run *run, struct error *error)
{
    run->automatic_tilt = has_stored_params(run) ? run->output_state.stored.tilt : 0;
    const double prepared_tilt = run->automatic_tilt;
    if (!run_resolve_shifts(run, error) || !prepare_rows(run, error) || !resolve_params(run, error))
        return false;
    /* A tilt that the search found needs more detector rows. */
    if (run->automatic_tilt != prepared_tilt && !prepare_rows(run, error))
        return false;
    log_start(run);
    if (!resolve_value_range(run, error))
        return false;
    const struct output_plan plan = {.params = &run->params,
                                     .slice_count = range_get_length(run->slices)};
    const struct slab_sink sink = output_create_sink(run->output, &plan);
    const struct pipeline_setup setup =
        run_get_pipeline_setup(run, &run->params, select_remaining_slices(run));
    struct pipeline_totals totals = {};
    return pipeline_run(&setup, &sink, &totals, error) && report_finish_output(run, &totals, error);
}

static bool try_reconstruct(struct driver *driver, const struct job *job, struct job_result *result,
                            struct error *error)
{
    struct run run;
    const struct output_state *state = &run.output_state;
    driver_warm_up(driver, job);
    const bool ok = run_open(&run, driver, job, error) &&
                    run_open_output(&run, job, "", false, error) &&
                    (state->is_complete || compute_volume(&run, error));
    /* A later run must not resume after the slices for which the input was refused. */
    if (!ok && run.output && error->status == STATUS_INVALID)
        output_abandon(run.output);
    if (ok) {
        *result = (struct job_result){.resolved =
                                          state->is_complete ? state->stored : run.params.resolved,
                                      .slice_count = range_get_length(run.slices),
                                      .resumed_slice_count = state->resumed_slice_count,
                                      .was_complete = state->is_complete,
                                      .seconds = clock_get_seconds() - run.start_time};
        memcpy(result->output_path, run.output_path, sizeof result->output_path);
    }
    run_close(&run);
    return ok;
}

bool driver_reconstruct(struct driver *driver, const struct job *job, struct job_result *result,
                        struct error *error)
{
    return try_reconstruct(driver, job, result, error) ||
           (driver_enable_kernel_fallback(driver, job, error) &&
            try_reconstruct(driver, job, result, error));
}

static bool fill_plan(struct run *run, struct job_plan *plan, struct error *error)
{
    const struct recon_params *params = &run->params;
    *plan = (struct job_plan){.job = *run->job,
                              .resolved = params->resolved,
                              .output_state = run->output_state,
                              .grid = params->geometry.grid,
                              .output_bytes = range_get_length(run->slices) *
                                              recon_params_get_slice_bytes(params),
                              .host_budget = run->host_bytes,
                              .kernel_name = run_get_kernel_name(run)};
    struct job_geometry *geometry = &plan->job.geometry;
    geometry->center = (struct setting){SETTING_GIVEN, .value = params->resolved.center};
    geometry->tilt = (struct setting){SETTING_GIVEN, .value = params->geometry.tilt};
    geometry->field_of_view = params->geometry.is_extended ? FIELD_EXTENDED : FIELD_NORMAL;
    memcpy(plan->job.output.file, run->output_path, sizeof plan->job.output.file);

    const struct pipeline_setup setup =
        run_get_pipeline_setup(run, params, select_remaining_slices(run));
    return pipeline_plan(&setup, output_get_max_in_flight(run->output), &plan->pipeline, error);
}

bool driver_plan(struct driver *driver, const struct job *job, struct job_plan *plan,
                 struct error *error)
{
    struct run run;
    driver_warm_up(driver, job);
    const bool ok = run_open(&run, driver, job, error) &&
                    run_open_output(&run, job, "", true, error) &&
                    run_resolve_shifts(&run, error) && run_prepare_input(&run, nullptr, 0, error) &&
                    resolve_params(&run, error) && fill_plan(&run, plan, error);
    run_close(&run);
    return ok;
}

bool driver_examine(const struct context *context, const struct job *job,
                    char output_path[PATH_MAX], struct output_state *state, struct error *error)
{
    struct driver *driver = driver_create(context, false, error);
    bool ok = comm_sync_error(context->comm, driver != nullptr, error);
    if (ok) {
        struct run run;
        ok = run_open(&run, driver, job, error) && run_open_output(&run, job, "", true, error);
        memcpy(output_path, run.output_path, PATH_MAX);
        *state = run.output_state;
        run_close(&run);
    }
    driver_destroy(driver);
    return ok;
}

bool driver_find_center(struct driver *driver, const struct job *job,
                        struct resolved_params *resolved, struct error *error)
{
    struct job search_job = *job;
    search_job.geometry.center.state = SETTING_AUTO;
    search_job.preprocess = (struct job_preprocess){.normalize = job->preprocess.normalize};
    struct run run;
    const bool ok = run_open(&run, driver, &search_job, error) && run_resolve_shifts(&run, error) &&
                    run_prepare_input(&run, nullptr, 0, error) &&
                    run_check_consistency(&run, error) &&
                    run_find_axis(&run, &search_job, resolved, error) &&
                    input_check_unchanged(driver->input, error);
    run_close(&run);
    return ok;
}
