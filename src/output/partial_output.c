#include "output/partial_output.h"

#include "output/checksum.h"
#include "output/commit.h"
#include "output/format/format_table.h"
#include "output/format/storage.h"
#include "output/output_lock.h"
#include "output/writer_pool.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* For all segments: a reader may need a descriptor for each file, and its limit is usually 1024. */
constexpr int FILE_BUDGET = 512;

bool partial_output_init(struct partial_output *partial, const struct context *context,
                         const struct output_request *request, struct error *error)
{
    *partial =
        (struct partial_output){.context = context,
                                .request = request,
                                .log = {.descriptor = -1, .path = partial->paths.checkpoint_log},
                                .descriptor = -1};
    return output_paths_resolve(&partial->paths, request->path, error);
}

static bool path_exists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

/* Whether the checkpoint log is left over from after the rename. */
static bool was_committed(const struct partial_output *partial)
{
    return partial->log.is_committing && !path_exists(partial->paths.partial);
}

static bool remove_files(struct partial_output *partial, struct error *error)
{
    const char *data_directory = partial->manifest.shape.data_directory;
    char path[PATH_MAX];
    if (data_directory[0] && !was_committed(partial) &&
        !(storage_get_sibling_path(partial->paths.partial, data_directory, path, error) &&
          storage_remove(path, output_format_is_known_file, error)))
        return false;
    return storage_remove(partial->paths.partial, output_format_is_known_file, error);
}

/* Sets `resumed` to the last checkpoint before the first invalid slice. */
static bool verify_logged_slices(struct partial_output *partial, struct error *error)
{
    struct checkpoint_log *log = &partial->log;
    const size_t logged_count = log->slice_count;
    struct error cause;
    size_t valid_count;
    partial->logged_segment_count = partial->manifest.shape.segment_count;
    if (!checksum_verify_slices(partial->context->pool, partial->paths.partial,
                                &partial->manifest.shape, log->checksums, logged_count,
                                &valid_count, &cause)) {
        manifest_clear(&partial->manifest);
        if (!checkpoint_log_read(log, valid_count, error) ||
            (log->manifest_json && !manifest_parse(log->manifest_json, &partial->manifest, error)))
            return false;
        log_info(partial->context, "%s: %zu of the %zu recorded slices must be recomputed.",
                 cause.message, logged_count - log->slice_count, logged_count);
    }
    if (log->slice_count > 0)
        partial->resumed = (struct progress_counts){log->slice_count, log->repaired_pixels};
    return true;
}

static bool find_resume_point(struct partial_output *partial, struct error *error)
{
    const struct checkpoint_log *log = &partial->log;
    struct error difference;
    const bool is_readable =
        log->manifest_json && manifest_parse(log->manifest_json, &partial->manifest, &difference);
    if (!log->manifest_json || log->slice_count == 0 || !path_exists(partial->paths.partial))
        return true;
    if (is_readable && manifest_matches_request(&partial->manifest, partial->request, &difference))
        return log->slice_count > partial->manifest.shape.slice_count ||
               verify_logged_slices(partial, error);
    if (!partial->request->job->output.overwrite)
        return fail(
            error, STATUS_INVALID,
            "%s contains %zu finished slices of a different job: %s; run that job to resume "
            "it, set output.overwrite to discard it, or choose another output.file",
            partial->paths.partial, log->slice_count, difference.message);
    log_info(partial->context, "%s cannot be resumed (%s): restarting", partial->paths.partial,
             difference.message);
    return true;
}

static bool acquire_lock(struct partial_output *partial, struct error *error)
{
    char directory[PATH_MAX];
    path_get_directory(partial->paths.partial, directory);
    if (!directory_create(directory, error)) {
        error->status = STATUS_INVALID;
        return fail_with_context(error, "output.file");
    }
    partial->log.descriptor =
        output_lock_acquire(partial->context, partial->log.path, partial->paths.final, error);
    return partial->log.descriptor >= 0;
}

bool partial_output_open(struct partial_output *partial, bool is_read_only,
                         struct output_state *state, struct error *error)
{
    const struct output_paths *paths = &partial->paths;
    /* A complete output needs no lock: its directory may be read-only. */
    struct error log_error;
    const bool is_log_open = (is_read_only || acquire_lock(partial, &log_error)) &&
                             checkpoint_log_read(&partial->log, SCAN_MAX_ROWS, &log_error);
    struct manifest existing;
    const bool ok = commit_check_destination(paths->final, partial->request, &existing,
                                             &state->is_complete, error);
    state->stored = existing.shape.resolved;
    partial->permissions = permissions_read(paths->final, &existing);
    if (ok && is_log_open && !is_read_only && was_committed(partial)) {
        commit_remove_replaced(partial->context, paths->final, existing.shape.data_directory,
                               &partial->log);
        partial->is_obsolete = true;
    }
    manifest_clear(&existing);
    if (!ok || state->is_complete)
        return ok;
    if (!is_log_open) {
        *error = log_error;
        return false;
    }
    if (partial->log.valid_bytes == 0 && path_exists(paths->partial))
        return fail(error, STATUS_INVALID,
                    "%s exists, and no %s shows that tomolith wrote it; remove it, or "
                    "choose another output.file",
                    paths->partial, path_get_basename(paths->checkpoint_log));
    if (!find_resume_point(partial, error))
        return false;
    state->resumed_slice_count = partial->resumed.slices;
    state->stored = partial->manifest.shape.resolved;
    state->has_legacy_defaults =
        partial->resumed.slices > 0 && partial->manifest.shape.has_legacy_defaults;
    return true;
}

static bool init_shape(const struct partial_output *partial, const struct output_plan *plan,
                       struct output_shape *shape, struct error *error)
{
    const struct recon_params *params = plan->params;
    const struct volume_grid *grid = &params->geometry.grid;
    *shape = (struct output_shape){.format = shape->format,
                                   .type = params->job->output.dtype,
                                   .slice_count = plan->slice_count,
                                   .row_count = range_get_length(grid->y),
                                   .column_count = range_get_length(grid->x),
                                   .first_slice_number = plan->label_count ? 0 : grid->z.first,
                                   .resolved = params->resolved};
    const char *tag = shape->format->data_directory_tag;
    if (partial->resumed.slices == 0)
        return !tag || storage_generate_sibling_name(partial->paths.final, tag,
                                                     shape->data_directory, error);
    const struct output_shape *logged = &partial->manifest.shape;
    if (logged->format != shape->format || logged->type != shape->type ||
        logged->slice_count != shape->slice_count || logged->row_count != shape->row_count ||
        logged->column_count != shape->column_count)
        return fail(error, STATUS_INVALID,
                    "%s has another shape than this job gives; remove it to restart the job",
                    partial->paths.partial);
    *shape = *logged;
    return true;
}

static bool add_segment(const struct partial_output *partial, struct partition partition,
                        struct output_shape *shape, struct error *error)
{
    /* A sweep writes one output in several runs of the pipeline. */
    partition.slices = (struct range){partial->resumed.slices, shape->slice_count};
    if (!shape->format->trim_segments)
        shape->segment_count = 0;
    else if (!shape->format->trim_segments(shape, partition.slices.first, error))
        return false;
    const size_t free_count = FILE_BUDGET - size_min(output_shape_count_files(shape), FILE_BUDGET);
    /* With more files than threads, a slow thread seldom blocks another. */
    const size_t max_count =
        size_min(2 * writer_pool_count_threads(partial->context->pool), partition.slab_size);
    shape->segments[shape->segment_count++] = (struct write_segment){
        partition, size_clamp(free_count / 4 / partition.rank_count, 1, max_count)};
    return true;
}

static bool check_space(const struct partial_output *partial, const struct output_shape *shape,
                        struct error *error)
{
    const size_t slice_bytes = output_shape_get_slice_bytes(shape), block_bytes = 512;
    const size_t total_bytes = shape->slice_count * slice_bytes;
    size_t allocated_bytes = partial->resumed.slices * slice_bytes;
    /* A regular file may have more blocks allocated already. */
    struct stat status;
    if (stat(partial->paths.partial, &status) == 0 && S_ISREG(status.st_mode))
        allocated_bytes =
            size_clamp((size_t)status.st_blocks * block_bytes, allocated_bytes, total_bytes);
    char directory[PATH_MAX];
    path_get_directory(partial->paths.partial, directory);
    return directory_check_space(directory, total_bytes - allocated_bytes,
                                 path_get_basename(partial->paths.final), error);
}

/* The log names the files before they exist, so that a later job can always remove them. */
static bool restart_output(struct partial_output *partial, const struct output_shape *shape,
                           struct error *error)
{
    if (!remove_files(partial, error))
        return false;
    partial->is_obsolete = true;
    if (!check_space(partial, shape, error))
        return false;
    partial->is_obsolete = false;
    partial->is_created = true;
    partial->manifest.shape = *shape;
    char *json = manifest_to_json(partial->request, shape, error);
    const bool ok = json && checkpoint_log_restart(&partial->log, json, error);
    free(json);
    return ok;
}

static bool restrict_permissions(const struct partial_output *partial,
                                 const struct output_shape *shape, struct error *error)
{
    const struct permissions *permissions = &partial->permissions;
    return permissions_restrict_file(permissions, partial->log.path,
                                     permissions->file_mode | S_IRUSR | S_IWUSR, error) &&
           permissions_apply(permissions, partial->paths.partial, shape, false, error);
}

bool partial_output_begin(struct partial_output *partial, const struct partition *partition,
                          struct output_target *target, struct error *error)
{
    struct output_shape *shape = &target->shape;
    if (!partial_output_check_ownership(partial, error) ||
        !init_shape(partial, &target->plan, shape, error) ||
        !add_segment(partial, *partition, shape, error) ||
        !(partial->resumed.slices > 0 ? check_space(partial, shape, error)
                                      : restart_output(partial, shape, error)) ||
        !restrict_permissions(partial, shape, error) ||
        !shape->format->prepare(target, partial->logged_segment_count, error))
        return false;
    partial->descriptor = open(partial->paths.partial, O_RDONLY | O_CLOEXEC);
    if (partial->descriptor < 0)
        return fail_errno(error, STATUS_FAILED, "cannot open %s", partial->paths.partial);
    char *json = manifest_to_json(partial->request, shape, error);
    const bool ok = json && checkpoint_log_add_manifest(&partial->log, json, error);
    free(json);
    return ok;
}

static bool was_replaced(const struct partial_output *partial)
{
    return partial->descriptor >= 0 &&
           !output_lock_is_current(partial->descriptor, partial->paths.partial);
}

bool partial_output_check_ownership(struct partial_output *partial, struct error *error)
{
    struct checkpoint_log *log = &partial->log;
    if (!was_replaced(partial)) {
        if (output_lock_is_current(log->descriptor, log->path))
            return true;
        if (!path_exists(log->path))
            return checkpoint_log_restore(partial->context, log, partial->paths.final, error);
    }
    return fail(error, STATUS_INVALID,
                "%s was removed or replaced while the job ran; run the job again, with another "
                "output.file if a second job uses this one",
                was_replaced(partial) ? partial->paths.partial : log->path);
}

bool partial_output_verify(struct partial_output *partial, const struct output_shape *shape,
                           const struct slice_checksum *checksums, struct error *error)
{
    const struct output_paths *paths = &partial->paths;
    size_t valid_count;
    if (!partial_output_check_ownership(partial, error))
        return false;
    if (!checksum_verify_slices(partial->context->pool, paths->partial, shape, checksums,
                                shape->slice_count, &valid_count, error))
        return fail_with_context(error,
                                 "%s is incomplete; run the job again to recompute what is missing",
                                 paths->partial);
    struct manifest existing;
    struct error ignored; /* commit_partial_output reports it */
    if (manifest_read(paths->final, &existing, &ignored) && existing.job_yaml)
        partial->permissions = permissions_read(paths->final, &existing);
    manifest_clear(&existing);
    return true;
}

void partial_output_close(struct partial_output *partial)
{
    struct error ignored; /* the log is kept, and the next job retries */
    if (partial->is_created && !partial->is_obsolete && partial->log.slice_count == 0 &&
        output_lock_is_current(partial->log.descriptor, partial->log.path))
        partial->is_obsolete = remove_files(partial, &ignored);
    if (partial->descriptor >= 0)
        close(partial->descriptor);
    checkpoint_log_close(&partial->log, partial->is_obsolete);
    manifest_clear(&partial->manifest);
}
