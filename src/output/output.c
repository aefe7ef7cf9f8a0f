#include "output/output.h"

#include "base/clock.h"
#include "base/thread_pool.h"
#include "comm/comm.h"
#include "h5/read.h"
#include "output/checksum.h"
#include "output/commit.h"
#include "output/format/format_table.h"
#include "output/nexus_metadata.h"
#include "output/output_lock.h"
#include "output/partial_output.h"
#include "output/preview.h"
#include "output/siblings.h"
#include "output/writer_pool.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A checkpoint follows the round that completes each twentieth of the job, or a minute. */
constexpr int CHECKPOINTS_PER_JOB = 20;
constexpr double MAX_CHECKPOINT_INTERVAL_SECONDS = 60;

/* A thread syncs its slices while later ones are written. The main thread logs it once all ranks
 * have synced. */
struct checkpoint {
    struct range slices;    /* empty if none is pending */
    size_t repaired_pixels; /* up to slices.end */
    struct thread sync_thread;
    atomic_bool is_synced;
    double start_time;
};

struct output {
    const struct comm *comm;
    const struct output_format *format;
    struct output_request request;
    struct partial_output partial; /* only its paths, except on rank 0 */
    int lock_descriptor;           /* on the other ranks */

    struct output_target target;
    void *format_state;
    struct writer_pool *writers; /* if the format has write_slice */
    struct preview *preview;
    struct slice_checksum *checksums; /* by slice; zero until written or merged */
    bool is_finishing;

    size_t repaired_pixels; /* up to the end of the latest round */
    struct checkpoint checkpoint;
    struct thread log_sync_thread;
};

static bool open_locally(struct output *output, const struct context *context,
                         const struct output_request *request, bool is_read_only,
                         struct output_state *state, struct error *error)
{
    output->comm = context->comm;
    output->format = output_format_select(&request->job->output);
    output->request = *request;
    output->lock_descriptor = -1;
    output->target.context = context;
    output->target.path = output->partial.paths.partial;
    return partial_output_init(&output->partial, context, &output->request, error) &&
           (!comm_is_root(output->comm) ||
            partial_output_open(&output->partial, is_read_only, state, error));
}

struct output *output_open(const struct context *context, const struct output_request *request,
                           bool is_read_only, struct output_state *state, struct error *error)
{
    const struct comm *comm = context->comm;
    *state = (struct output_state){};
    struct output *output = allocate_array(1, sizeof *output, error);
    bool ok = comm_sync_error(
        comm, output && open_locally(output, context, request, is_read_only, state, error), error);
    if (ok) {
        output->repaired_pixels = output->partial.resumed.repaired_pixels;
        comm_broadcast(comm, state, sizeof *state);
        comm_broadcast(comm, &output->repaired_pixels, sizeof output->repaired_pixels);
    }
    if (ok && !is_read_only && !state->is_complete) {
        if (!comm_is_root(comm))
            output->lock_descriptor =
                output_lock_join(output->partial.log.path, comm_get_rank(comm), error);
        ok = comm_sync_error(comm, comm_is_root(comm) || output->lock_descriptor >= 0, error);
    }
    if (ok)
        return output;
    output_close(output);
    return nullptr;
}

static bool close_files(struct output *output, struct error *error)
{
    writer_pool_destroy(output->writers);
    const bool ok = !output->format_state || output->format->close(output->format_state, error);
    output->writers = nullptr;
    output->format_state = nullptr;
    return ok;
}

void output_close(struct output *output)
{
    if (!output)
        return;
    struct error ignored;
    thread_join(&output->checkpoint.sync_thread, &ignored);
    thread_join(&output->log_sync_thread, &ignored);
    close_files(output, &ignored);
    preview_destroy(output->preview);
    if (output->lock_descriptor >= 0)
        close(output->lock_descriptor);
    partial_output_close(&output->partial);
    free(output->checksums);
    free(output);
}

void output_abandon(struct output *output)
{
    if (!output->is_finishing)
        output->partial.log.slice_count = 0;
}

size_t output_get_max_in_flight(const struct output *output)
{
    return output->format->write_slice ? writer_pool_count_threads(output->target.context->pool)
                                       : 1;
}

static void sample_slice(struct output *output, size_t slice, const void *voxels)
{
    preview_sample_slice(output->preview, slice, voxels);
    output->checksums[slice].hash = checksum_hash_slice(&output->target.shape, voxels);
}

static bool write_slice(void *user_data, size_t slice, const void *voxels, struct error *error)
{
    struct output *output = user_data;
    sample_slice(output, slice, voxels);
    return output->format->write_slice(output->format_state, slice, voxels,
                                       &output->checksums[slice], error);
}

static bool open_files(struct output *output, struct error *error)
{
    const struct output_shape *shape = &output->target.shape;
    const size_t resumed_count = output_shape_get_resumed_count(shape);
    output->checkpoint.slices = (struct range){resumed_count, resumed_count};
    output->checkpoint.start_time = clock_get_seconds();
    if (!output->format->open(&output->target, &output->format_state, error))
        return false;
    output->preview = preview_create(shape, error);
    output->checksums = allocate_array(shape->slice_count, sizeof *output->checksums, error);
    if (!output->preview || !output->checksums)
        return false;

    const struct checkpoint_log *log = &output->partial.log;
    size_t sample_count;
    float *samples =
        preview_get_samples(output->preview, (struct range){0, resumed_count}, &sample_count);
    if (comm_is_root(output->comm) && resumed_count > 0) {
        memcpy(samples, log->samples, size_min(sample_count, log->sample_count) * sizeof(float));
        memcpy(output->checksums, log->checksums, resumed_count * sizeof *output->checksums);
    }
    if (!output->format->write_slice)
        return true;
    output->writers = writer_pool_create(output->target.context->pool, write_slice, output,
                                         output_shape_get_slice_bytes(shape), error);
    return output->writers != nullptr;
}

static bool begin_output(void *state, const struct partition *partition, struct error *error)
{
    struct output *output = state;
    struct output_target *target = &output->target;
    target->shape.format = output->format;
    const bool ok = !comm_is_root(output->comm) ||
                    partial_output_begin(&output->partial, partition, target, error);
    if (!comm_sync_error(output->comm, ok, error))
        return false;
    comm_broadcast(output->comm, &target->shape, sizeof target->shape);
    target->shape.format = output->format; /* rank 0's pointer is invalid in other processes */
    return comm_sync_error(output->comm, open_files(output, error), error);
}

static bool sync_slices(void *user_data, struct error *error)
{
    struct output *output = user_data;
    const struct range slices = output->checkpoint.slices;
    const bool ok = (!output->writers || writer_pool_wait(output->writers, slices.end, error)) &&
                    output->format->sync(output->format_state, slices, error);
    output->checkpoint.is_synced = true;
    return ok;
}

static bool sync_log(void *user_data, struct error *error)
{
    return checkpoint_log_sync(user_data, error);
}

static bool is_resumable(const struct output *output)
{
    return output->request.variant[0] == '\0';
}

/* No checkpoint may be pending. */
static bool start_checkpoint(struct output *output, size_t end_slice, struct error *error)
{
    struct checkpoint *checkpoint = &output->checkpoint;
    checkpoint->slices.end = end_slice;
    checkpoint->repaired_pixels = output->repaired_pixels;
    checkpoint->is_synced = false;
    checkpoint->start_time = clock_get_seconds();
    return comm_sync_error(
        output->comm, thread_start(&checkpoint->sync_thread, sync_slices, output, error), error);
}

/* Waits for the pending checkpoint, if there is one, and logs it. */
static bool finish_checkpoint(struct output *output, struct error *error)
{
    const struct comm *comm = output->comm;
    struct checkpoint *checkpoint = &output->checkpoint;
    if (range_get_length(checkpoint->slices) == 0)
        return true;
    if (!comm_sync_error(comm, thread_join(&checkpoint->sync_thread, error), error))
        return false;
    size_t sample_count;
    float *samples = preview_get_samples(output->preview, checkpoint->slices, &sample_count);
    comm_allreduce_or(comm, samples, sample_count * sizeof *samples);
    comm_allreduce_or(comm, output->checksums + checkpoint->slices.first,
                      range_get_length(checkpoint->slices) * sizeof *output->checksums);
    checkpoint->slices.first = checkpoint->slices.end;

    struct checkpoint_log *log = &output->partial.log;
    const struct progress_counts synced = {checkpoint->slices.end, checkpoint->repaired_pixels};
    const bool ok =
        !comm_is_root(comm) || !is_resumable(output) ||
        (thread_join(&output->log_sync_thread, error) &&
         partial_output_check_ownership(&output->partial, error) &&
         checkpoint_log_add_slices(log, synced, samples, sample_count, output->checksums, error) &&
         thread_start(&output->log_sync_thread, sync_log, log, error));
    return comm_sync_error(comm, ok, error);
}

static bool finish_checkpoint_if_synced(struct output *output, struct error *error)
{
    const struct checkpoint *checkpoint = &output->checkpoint;
    return range_get_length(checkpoint->slices) == 0 ||
           comm_allreduce_any(output->comm, !checkpoint->is_synced) ||
           finish_checkpoint(output, error);
}

/* Syncs and logs the slices before `end_slice`, and waits for both. */
static bool flush_slices(struct output *output, size_t end_slice, struct error *error)
{
    return finish_checkpoint(output, error) &&
           (end_slice == output->checkpoint.slices.end ||
            start_checkpoint(output, end_slice, error)) &&
           finish_checkpoint(output, error) &&
           comm_sync_error(output->comm, thread_join(&output->log_sync_thread, error), error);
}

static bool write_collectively(struct output *output, const struct slab *slab, struct error *error)
{
    const bool ok = output->format->write_slab(output->format_state, slab,
                                               output->checksums + slab->range.first, error);
    const size_t slice_bytes = output_shape_get_slice_bytes(&output->target.shape);
    for (size_t i = 0; i < range_get_length(slab->range); i++)
        sample_slice(output, slab->range.first + i, (const char *)slab->voxels + i * slice_bytes);
    slab_release(slab);
    return ok;
}

static bool write_slab(void *state, const struct slab *slab, struct error *error)
{
    struct output *output = state;
    const bool ok = output->writers ? writer_pool_enqueue(output->writers, slab, error)
                                    : write_collectively(output, slab, error);
    return comm_sync_error(output->comm, ok, error) && finish_checkpoint_if_synced(output, error);
}

static bool checkpoint_if_due(void *state, struct progress_counts progress, bool is_stopping,
                              struct error *error)
{
    struct output *output = state;
    const size_t slice_count = output->target.shape.slice_count;
    output->repaired_pixels = progress.repaired_pixels;
    if (!is_resumable(output))
        return true;
    if (is_stopping)
        return flush_slices(output, progress.slices, error);
    const struct checkpoint *previous = &output->checkpoint;
    const bool is_due =
        progress.slices - previous->slices.end >= divide_up(slice_count, CHECKPOINTS_PER_JOB) ||
        comm_allreduce_any(output->comm, clock_get_seconds() - previous->start_time >
                                             MAX_CHECKPOINT_INTERVAL_SECONDS);
    if (!is_due || progress.slices == slice_count)
        return finish_checkpoint_if_synced(output, error);
    return finish_checkpoint(output, error) && start_checkpoint(output, progress.slices, error);
}

struct slab_sink output_create_sink(struct output *output, const struct output_plan *plan)
{
    output->target.plan = *plan;
    return (struct slab_sink){.state = output,
                              .max_in_flight = output_get_max_in_flight(output),
                              .repaired_pixels = output->repaired_pixels,
                              .begin = begin_output,
                              .write = write_slab,
                              .checkpoint = checkpoint_if_due};
}

/* A failure is only a warning, but the preview of a replaced output must not remain. */
static void save_preview(const struct output *output, struct grey_range display_range)
{
    const struct job_output *options = &output->request.job->output;
    const struct output_plan *plan = &output->target.plan;
    if (plan->label_count > 0)
        return;
    char path[PATH_MAX];
    struct error error;
    const bool has_path = siblings_get_preview_path(output->partial.paths.final, path, &error);
    const struct permissions *permissions = &output->partial.permissions;
    struct stat status;
    const mode_t mode = has_path && stat(path, &status) == 0 ? status.st_mode & ACCESSPERMS
                                                             : permissions->file_mode;
    if (has_path && options->preview &&
        preview_save(output->preview, plan->params, display_range, path, &error) &&
        permissions_restrict_file(permissions, path, mode, &error))
        return;
    if (options->preview)
        log_warning(output->target.context, "no preview: %s", error.message);
    if (has_path && options->overwrite)
        unlink(path);
}

static bool finalize_output(struct output *output, const struct output_report *report,
                            struct error *error)
{
    struct partial_output *partial = &output->partial;
    const struct output_target *target = &output->target;
    const struct grey_range display_range = preview_get_display_range(output->preview);
    char metadata_path[PATH_MAX];
    if (!partial_output_verify(partial, &target->shape, output->checksums, error) ||
        !output_format_get_metadata_path(output->format, target->path, metadata_path, error) ||
        !nexus_metadata_write(metadata_path, target, &output->request, report, display_range,
                              error) ||
        !permissions_apply(&partial->permissions, target->path, &target->shape, true, error) ||
        !file_sync(metadata_path, error))
        return false;
    save_preview(output, display_range);
    partial->is_obsolete = partial_output_check_ownership(partial, error) &&
                           commit_partial_output(target->context, &partial->paths, &output->request,
                                                 &partial->log, error);
    return partial->is_obsolete;
}

bool output_finish(struct output *output, const struct output_report *report, struct error *error)
{
    const struct comm *comm = output->comm;
    output->is_finishing = true;
    return flush_slices(output, output->target.shape.slice_count, error) &&
           comm_sync_error(comm, close_files(output, error), error) &&
           comm_sync_error(comm, !comm_is_root(comm) || finalize_output(output, report, error),
                           error);
}

bool output_read_stored_job(const char *path, char **yaml, struct error *error)
{
    struct stat status;
    *yaml = nullptr;
    if (stat(path, &status) != 0 ||
        !(S_ISDIR(status.st_mode) || (S_ISREG(status.st_mode) && h5_is_file(path))))
        return true;
    struct output_paths paths;
    if (!output_paths_resolve(&paths, path, error))
        return false;
    struct manifest manifest;
    const bool is_readable = manifest_read(paths.final, &manifest, error);
    *yaml = manifest.job_yaml;
    manifest.job_yaml = nullptr;
    manifest_clear(&manifest);
    if (*yaml)
        return true;
    if (output_path_is_partial(paths.final))
        return fail(error, STATUS_INVALID, "%s is unfinished: run its job again to resume it",
                    path);
    if (is_readable)
        error_set(error, STATUS_INVALID, "it is an empty directory");
    return fail_with_context(error, "%s contains no job (a scan is given with -i)", path);
}

const struct shifts *output_get_resumed_shifts(const struct output *output)
{
    return &output->partial.manifest.shifts;
}
