#include "input/input.h"

#include "input/column_selection.h"
#include "input/frame_validation.h"
#include "input/identity.h"
#include "input/open_beam.h"
#include "input/row_cache.h"
#include "input/scan_open.h"
#include "input/scatter.h"

#include <stdlib.h>
#include <string.h>

struct input {
    const struct context *context;
    struct job job;            /* that opened it */
    struct scan_reader reader; /* only written.scan, on a rank that opens no files */

    bool is_partitioned;                  /* each frame is read by only one of several ranks */
    struct range own_frames[STACK_KINDS]; /* of reader.written, that this rank reads */

    struct row_cache cache;
    struct column_crop cropped;
    struct frame_subset valid;
    struct scatter *scatter;           /* if is_partitioned */
    const struct frame_source *source; /* nullptr until the frames are validated */
    bool is_resumed; /* validated for a resumed job, which refuses less than a new one */
};

static bool is_file_reader(const struct input *input)
{
    return comm_is_root(input->context->comm) || input->job.input.read == READ_EACH;
}

static bool check_same_identity(const struct input *input, struct error *error)
{
    const struct scan *scan = &input->reader.written.scan;
    char root_identity[sizeof scan->identity];
    memcpy(root_identity, scan->identity, sizeof root_identity);
    comm_broadcast(input->context->comm, root_identity, sizeof root_identity);
    return identities_match(root_identity, scan->identity) ||
           fail(error, STATUS_INVALID,
                "%s is not the same on all ranks (%s, against %s): it is still being written, or "
                "not shared, which needs input.read: scatter",
                input->job.input.file, scan->identity, root_identity);
}

static bool is_in_previous_chunk(const struct input *input, enum stack_kind stack, size_t index)
{
    const struct scan *scan = input_get_scan(input);
    const struct frame *previous = scan_reader_get_frame(&input->reader, scan, stack, index - 1);
    const struct frame *frame = scan_reader_get_frame(&input->reader, scan, stack, index);
    const struct dataset *dataset = frame->dataset;
    const size_t chunk_frame_count = dataset->chunk[dataset_get_frame_axis(dataset)];
    return previous->dataset == dataset && dataset->access != ACCESS_PLAIN &&
           previous->index / chunk_frame_count == frame->index / chunk_frame_count;
}

/* Splits the stack evenly, but never within a compressed chunk. */
static size_t find_partition_start(const struct input *input, enum stack_kind stack, size_t rank)
{
    const size_t frame_count = input_get_scan(input)->stacks[stack].frame_count;
    size_t start = frame_count * rank / comm_get_size(input->context->comm);
    while (start > 0 && start < frame_count && is_in_previous_chunk(input, stack, start))
        start++;
    return start;
}

static void assign_frames(struct input *input)
{
    const struct comm *comm = input->context->comm;
    const bool is_decoded_in_parts =
        input->job.input.read == READ_EACH &&
        frame_list_get_access(&input->reader.lists[STACK_PROJECTIONS]) != ACCESS_PLAIN;
    input->is_partitioned =
        comm_get_size(comm) > 1 && (is_decoded_in_parts || input->job.input.read == READ_SCATTER);
    for (enum stack_kind stack = 0; stack < STACK_KINDS; stack++)
        if (is_decoded_in_parts)
            input->own_frames[stack] =
                (struct range){find_partition_start(input, stack, comm_get_rank(comm)),
                               find_partition_start(input, stack, comm_get_rank(comm) + 1)};
        else if (is_file_reader(input))
            input->own_frames[stack].end = input_get_scan(input)->stacks[stack].frame_count;
}

/* Close `*result` whatever it returns. */
static bool create_input(const struct context *context, struct input **result,
                         const struct job *job, struct error *error)
{
    const struct comm *comm = context->comm;
    struct input *input = *result = allocate_array(1, sizeof *input, error);
    if (input) {
        input->context = input->reader.context = context;
        input->job = *job;
        row_cache_init(&input->cache, &input->reader);
    }
    const bool ok =
        input && (!is_file_reader(input) || scan_reader_open(&input->reader, context, job, error));
    if (!comm_sync_error(comm, ok, error) ||
        !(job->input.read == READ_EACH
              ? comm_sync_error(comm, check_same_identity(input, error), error)
              : scan_broadcast(comm, &input->reader.written.scan, error)))
        return false;
    select_columns(&input->cropped, &input->cache.source, &job->input);
    assign_frames(input);
    return true;
}

static bool is_reusable(const struct input *input, const struct context *context,
                        const struct job *job)
{
    struct error unused;
    return input && input->source && !input->is_resumed && input->context == context &&
           !job_inputs_differ(&input->job, job) &&
           identity_check_unchanged(&input->reader.dataset_index, &unused);
}

bool input_open(const struct context *context, struct input **input, const struct job *job,
                struct error *error)
{
    if (!comm_allreduce_any(context->comm, !is_reusable(*input, context, job)))
        return true;
    input_close(*input);
    if (create_input(context, input, job, error))
        return true;
    input_close(*input);
    *input = nullptr;
    return false;
}

void input_close(struct input *input)
{
    if (!input)
        return;
    scatter_destroy(input->scatter);
    frame_subset_release(&input->valid);
    row_cache_clear(&input->cache);
    scan_reader_release(&input->reader);
    free(input);
}

const struct scan *input_get_scan(const struct input *input)
{
    return &input->cropped.scan;
}

bool input_uses_path(const struct input *input, const char *path)
{
    return dataset_index_contains_path(&input->reader.dataset_index, path);
}

static bool fill_cache(struct input *input, const struct input_request *request,
                       struct error *error)
{
    const struct scan *scan = input_get_scan(input);
    struct range *rows =
        allocate_array(request->range_count + MAX_VALIDATED_ROWS, sizeof *rows, error);
    if (!rows)
        return false;
    size_t range_count = frame_validation_get_rows(&input->reader, rows);
    for (size_t i = 0; i < request->range_count; i++)
        rows[range_count++] =
            (struct range){request->rows[i].first, size_min(request->rows[i].end, scan->row_count)};
    return row_cache_fill(
        &input->cache,
        &(struct row_cache_request){input->own_frames, rows, range_count, request->memory_bytes,
                                    request->scratch_directory, request->is_caching_all},
        error);
}

/* Collective. Each frame is probed by one rank, and rank 0 evaluates them all. */
static bool find_excluded_frames(const struct input *input, struct frame_validation *validation,
                                 struct error *error)
{
    const struct comm *comm = input->context->comm;
    const bool is_prober = input->is_partitioned || comm_is_root(comm);
    bool ok = frame_validation_create(validation, &input->reader, &input->cropped.source, error);
    for (enum stack_kind stack = 0; ok && is_prober && stack < STACK_KINDS; stack++)
        ok = frame_validation_probe(validation, stack, input->own_frames[stack], error);
    if (!comm_sync_error(comm, ok, error))
        return false;
    comm_allreduce_or(comm, validation->probe_stats[0],
                      validation->frame_count * sizeof(struct probe_result));
    validation->accepts_partly_blank = input->is_resumed;
    ok = !comm_is_root(comm) || frame_validation_evaluate(validation, error) ||
         fail_with_context(error, "%s", input->job.input.file);
    if (!comm_sync_error(comm, ok, error))
        return false;
    comm_broadcast(comm, validation->is_excluded[0], validation->frame_count * sizeof(bool));
    return true;
}

static bool estimate_flat_value(struct input *input, struct error *error)
{
    double *flat_value = &input->valid.scan.flat_value;
    if (!comm_is_root(input->context->comm) || !input->reader.needs_open_beam)
        return true;
    if (!open_beam_estimate(&input->valid.source, flat_value, error))
        return false;
    log_info(input->context, "no flats: the open beam is taken as %.6g counts", *flat_value);
    return true;
}

/* Collective. */
static bool create_valid_subset(struct input *input, struct error *error)
{
    const struct comm *comm = input->context->comm;
    struct frame_validation validation;
    frame_subset_release(&input->valid);
    const bool ok = find_excluded_frames(input, &validation, error) &&
                    comm_sync_error(comm,
                                    (frame_validation_select(&validation, &input->valid, error) &&
                                     estimate_flat_value(input, error)) ||
                                        fail_with_context(error, "%s", input->job.input.file),
                                    error);
    frame_validation_release(&validation);
    if (ok)
        comm_broadcast(comm, &input->valid.scan.flat_value, sizeof(double));
    return ok;
}

const struct frame_source *input_get_local_frames(const struct input *input,
                                                  struct range frames[STACK_KINDS])
{
    const bool has_frames = input->is_partitioned || comm_is_root(input->context->comm);
    for (enum stack_kind stack = 0; stack < STACK_KINDS; stack++) {
        const struct range own = has_frames ? input->own_frames[stack] : (struct range){};
        const struct index_list valid = index_list_from_array(
            input->valid.inner_indices[stack], input->valid.scan.stacks[stack].frame_count);
        frames[stack] = (struct range){index_list_count_below(valid, own.first),
                                       index_list_count_below(valid, own.end)};
    }
    return &input->valid.source;
}

/* Collective. */
static bool create_source(struct input *input, struct error *error)
{
    if (!create_valid_subset(input, error))
        return false;
    if (!input->is_partitioned) {
        input->source = &input->valid.source;
        return true;
    }
    struct range own_frames[STACK_KINDS];
    input_get_local_frames(input, own_frames);
    input->scatter = scatter_create(input->context, &input->valid.source, own_frames,
                                    is_file_reader(input), error);
    input->source = input->scatter ? scatter_get_source(input->scatter) : nullptr;
    return input->source != nullptr;
}

bool input_prepare(struct input *input, const struct input_request *request, struct error *error)
{
    input_end_job(input);
    input->is_resumed |= !input->source && request->is_resumed;
    return comm_sync_error(input->context->comm, fill_cache(input, request, error), error) &&
           (input->source || create_source(input, error));
}

const struct frame_source *input_get_source(const struct input *input)
{
    return input->source;
}

bool input_check_unchanged(const struct input *input, struct error *error)
{
    return comm_sync_error(input->context->comm,
                           identity_check_unchanged(&input->reader.dataset_index, error), error);
}

void input_end_job(struct input *input)
{
    if (!input)
        return;
    scatter_release_buffers(input->scatter);
    if (row_cache_has_scratch_files(&input->cache))
        row_cache_clear(&input->cache);
}
