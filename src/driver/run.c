#include "driver/run.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/host.h"
#include "base/text.h"
#include "center/center.h"
#include "center/consistency.h"
#include "input/format/shifts.h"
#include "input/input.h"
#include "preprocess/preprocess.h"
#include "reconstruct/method_registry.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static size_t get_host_budget(const struct comm *comm, const struct job *job)
{
    if (job->device.host_memory.state == SETTING_GIVEN)
        return (size_t)job->device.host_memory.value;
    /* The rest is for the OpenCL driver, the page cache and other processes. */
    return host_get_memory_limit() / 4 * 3 / comm_get_local_size(comm);
}

static bool is_run_cancelled(void *cancel_data)
{
    const struct run *run = cancel_data;
    return stop_monitor_poll(&run->context, &run->stop_monitor) ||
           context_is_cancelled(run->driver->context);
}

static bool load_shifts(struct run *run, struct error *error)
{
    const struct comm *comm = run->context.comm;
    const char *path = run->job->geometry.shifts;
    struct shifts *shifts = &run->file_shifts;
    if (*path != '/')
        return true;
    const bool ok = !comm_is_root(comm) ||
                    shifts_load(path, input_get_scan(run->driver->input), shifts, error) ||
                    fail_with_context(error, "geometry.shifts");
    if (!comm_sync_error(comm, ok, error) || !shifts_broadcast(comm, shifts, error))
        return false;
    /* Without vertical shifts, the hash is the one that format version 1 has always stored. */
    const size_t direction_count = shifts_get_magnitude(shifts, SHIFT_VERTICAL) > 0 ? 2 : 1;
    text_append(run->input_identity, sizeof run->input_identity, ", shifts %016" PRIx64,
                hash_bytes(HASH_START, shifts->values[0],
                           direction_count * shifts->count * sizeof(double)));
    return true;
}

static void log_quantity(const struct context *context, const char *name,
                         const struct quantity *quantity, const char *unit)
{
    if (quantity->value > 0)
        log_info(context, "%s %.6g %s, from %s", name, quantity->value, unit, quantity->source);
}

bool run_open(struct run *run, struct driver *driver, const struct job *job, struct error *error)
{
    const struct context *context = driver->context;
    *run = (struct run){.driver = driver,
                        .context = *context,
                        .job = job,
                        .stages = stage_list_get_default(),
                        .host_bytes = get_host_budget(context->comm, job),
                        .start_time = clock_get_seconds()};
    run->context.is_cancelled = is_run_cancelled;
    run->context.cancel_data = run;
    if (!input_open(context, &driver->input, job, error))
        return false;

    const struct scan *scan = input_get_scan(driver->input);
    const struct optics optics = optics_resolve(scan, job);
    log_quantity(context, "pixel size", &optics.pixel_size, "um");
    log_quantity(context, "energy", &optics.energy, "keV");
    log_quantity(context, "distance", &optics.distance, "mm");
    text_format(run->input_identity, sizeof run->input_identity, "%s", scan->identity);
    run->covered_slice_count = geometry_count_slices(job, scan);
    const bool is_valid = geometry_select_slices(job, scan, &run->slices, error) &&
                          recon_params_check(job, scan, error);
    return comm_sync_error(context->comm, is_valid, error) && load_shifts(run, error);
}

void run_close(struct run *run)
{
    output_close(run->output);
    recon_params_destroy(&run->params);
    stage_list_destroy(&run->stages);
    normalization_release(&run->normalization);
    input_end_job(run->driver->input);
    shifts_release(&run->file_shifts);
}

bool run_open_output(struct run *run, const struct job *job, const char *variant, bool read_only,
                     struct error *error)
{
    const struct input *input = run->driver->input;
    const bool is_root = comm_is_root(run->context.comm);
    char *path = run->output_path;
    bool ok = job_get_output_path(job, input_get_scan(input)->entry, path, error);
    if (ok && is_root && input_uses_path(input, path))
        ok = fail(error, STATUS_INVALID,
                  "the output %s is the input, or holds it: choose another with -o", path);
    if (ok && is_root)
        ok = stop_monitor_init(&run->stop_monitor, path, error);
    if (!comm_sync_error(run->context.comm, ok, error))
        return false;
    const struct output_request request = {path, job, run->input_identity, variant,
                                           *job->geometry.shifts == '/' ? nullptr
                                                                        : &run->file_shifts};
    run->output = output_open(&run->context, &request, read_only, &run->output_state, error);
    return run->output != nullptr;
}

bool run_create_provisional_params(const struct run *run, const struct job *job,
                                   bool is_at_right_edge, struct provisional_params *provisional,
                                   struct error *error)
{
    const struct scan *scan = input_get_scan(run->driver->input);
    const struct setting *tilt = &job->geometry.tilt;
    const struct resolved_params resolved = {
        .center = (double)(scan->first_column + (is_at_right_edge ? scan->column_count - 1 : 0)),
        .tilt = tilt->state == SETTING_GIVEN ? tilt->value : run->automatic_tilt};
    /* Whether these two keys are valid depends on the centre. */
    provisional->job = *job;
    provisional->job.geometry.field_of_view = FIELD_NORMAL;
    provisional->job.reconstruction.region.state = SETTING_UNSET;
    return recon_params_create(&provisional->params, &provisional->job, scan, &resolved,
                               &run->file_shifts, error);
}

bool run_find_detector_rows(const struct run *run, const struct job *job,
                            const struct range *slices, size_t range_count, struct range *rows,
                            struct error *error)
{
    struct provisional_params left = {}, right = {};
    const bool ok = run_create_provisional_params(run, job, false, &left, error) &&
                    run_create_provisional_params(run, job, true, &right, error);
    for (size_t i = 0; ok && i < range_count; i++)
        rows[i] =
            range_get_hull(preprocess_get_footprint(&run->stages, &left.params, slices[i]).rows,
                           preprocess_get_footprint(&run->stages, &right.params, slices[i]).rows);
    recon_params_destroy(&left.params);
    recon_params_destroy(&right.params);
    return ok;
}

static bool create_normalization(struct run *run, struct error *error)
{
    const struct input *input = run->driver->input;
    struct normalization_request request = {.job = run->job,
                                            .source = input_get_source(input),
                                            .is_disabled = run->output_state.has_legacy_defaults};
    request.local_source = input_get_local_frames(input, request.local_frames);
    return normalization_create(&run->normalization, &run->context, &request, error);
}

bool run_prepare_input(struct run *run, const struct range *rows, size_t range_count,
                       struct error *error)
{
    const char *scratch = run->job->input.scratch;
    char output_directory[PATH_MAX];
    path_get_directory(run->output_path, output_directory);
    const struct input_request request = {.rows = rows,
                                          .range_count = range_count,
                                          .memory_bytes = run->host_bytes / 2,
                                          .scratch_directory =
                                              *scratch ? scratch : output_directory,
                                          .is_caching_all = run->driver->is_resident,
                                          .is_resumed = run->output_state.resumed_slice_count > 0};
    if (!input_prepare(run->driver->input, &request, error))
        return false;
    if (!run->source && !create_normalization(run, error))
        return false;
    run->source = &run->normalization.source;
    return true;
}

bool run_check_consistency(struct run *run, struct error *error)
{
    const struct job_input *input = &run->job->input;
    const bool is_root = comm_is_root(run->context.comm);
    bool ok = true;
    for (enum consistency_check check = 0; ok && is_root && check < CONSISTENCY_CHECKS; check++)
        ok = consistency_check_run(check, &run->context, run->source, input, error);
    return comm_sync_error(run->context.comm, ok || fail_with_context(error, "%s", input->file),
                           error);
}

static uint64_t hash_search_data(const struct scan *scan, const double *shifts)
{
    uint64_t hash = hash_bytes(HASH_START, scan->identity, strlen(scan->identity));
    for (size_t i = 0; i < scan_get_projection_count(scan); i++) {
        const double values[] = {shifts ? shifts[i] : 0, scan_get_beam_level(scan, i)};
        hash = hash_bytes(hash, values, sizeof values);
    }
    return hash;
}

/* The tilt does not depend on a given centre, so a service that tries centres searches once. */
static bool find_axis_cached(const struct run *run, const struct job *job, const double *shifts,
                             struct resolved_params *resolved, struct error *error)
{
    if (job->geometry.center.state != SETTING_GIVEN || job->geometry.tilt.state != SETTING_AUTO)
        return center_find(&run->context, run->source, job, shifts, resolved, error);
    struct tilt_cache *cache = &run->driver->tilt_cache;
    const uint64_t data_hash = hash_search_data(run->source->scan, shifts);
    if (cache->data_hash != data_hash || job_inputs_differ(&cache->job, job)) {
        if (!center_find(&run->context, run->source, job, shifts, resolved, error))
            return false;
        *cache = (struct tilt_cache){*job, data_hash, resolved->tilt};
    }
    *resolved = (struct resolved_params){
        .center = job->geometry.center.value, .center_confidence = NAN, .tilt = cache->tilt};
    return true;
}

static bool find_axis_locally(const struct run *run, const struct job *job,
                              struct resolved_params *resolved, struct error *error)
{
    const struct scan *scan = run->source->scan;
    const size_t count = scan_get_projection_count(scan);
    double *shifts = allocate_array(count, sizeof *shifts, error);
    for (size_t i = 0; shifts && i < count; i++)
        shifts[i] = shifts_get_value(&run->file_shifts, SHIFT_HORIZONTAL, scan, i);
    const bool ok = shifts && find_axis_cached(run, job, run->file_shifts.count ? shifts : nullptr,
                                               resolved, error);
    free(shifts);
    return ok;
}

bool run_find_axis(struct run *run, const struct job *job, struct resolved_params *resolved,
                   struct error *error)
{
    const struct comm *comm = run->context.comm;
    const double start = clock_get_seconds();
    *resolved = (struct resolved_params){};
    const bool ok = !comm_is_root(comm) || find_axis_locally(run, job, resolved, error);
    if (!comm_sync_error(comm, ok, error))
        return false;
    comm_broadcast(comm, resolved, sizeof *resolved);
    if (job->geometry.tilt.state == SETTING_AUTO)
        run->automatic_tilt = resolved->tilt;
    run->center_seconds += clock_get_seconds() - start;
    return true;
}

bool run_create_params(const struct run *run, const struct job *job,
                       const struct resolved_params *resolved, struct recon_params *params,
                       struct error *error)
{
    return recon_params_create(params, job, run->source->scan, resolved, &run->file_shifts, error);
}

bool run_set_params(struct run *run, const struct job *job, const struct resolved_params *resolved,
                    struct error *error)
{
    recon_params_destroy(&run->params);
    return comm_sync_error(run->context.comm,
                           run_create_params(run, job, resolved, &run->params, error), error);
}

bool run_bind_device(struct run *run, struct error *error)
{
    if (!driver_bind_device(run->driver, run->job, error))
        return false;
    const struct device_traits *traits = &device_get_entry(run->driver->device)->traits;
    return comm_sync_error(run->context.comm,
                           method_from_job(run->job)->get_kernel_name(run->job, traits, error),
                           error);
}

struct pipeline_setup run_get_pipeline_setup(struct run *run, const struct recon_params *params,
                                             struct slice_selection selection)
{
    const struct driver *driver = run->driver;
    const struct comm *comm = run->context.comm;
    const size_t user_count =
        bindings_count_device_users(driver->bindings, comm_get_size(comm), comm_get_rank(comm));
    /* The rest of the device is for the OpenCL driver, and of the host for the row cache. */
    return (struct pipeline_setup){
        .context = &run->context,
        .device = driver->device,
        .source = run->source,
        .stages = &run->stages,
        .params = params,
        .method = method_from_job(params->job),
        .selection = selection,
        .device_bytes = device_get_entry(driver->device)->traits.memory_bytes / 5 * 4 / user_count,
        .host_bytes = run->host_bytes / 2};
}

const char *run_get_kernel_name(const struct run *run)
{
    struct error unused;
    return method_from_job(run->job)->get_kernel_name(
        run->job, &run->driver->bindings[0].device.traits, &unused);
}
