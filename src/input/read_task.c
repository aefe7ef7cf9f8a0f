#include "input/read_task.h"

#include "base/file.h"
#include "input/tiles.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

/* A box of the dataset, stored densely, and the task that copies from it. A line is a run of
 * columns: the box has shape[0] x shape[1] of them. */
struct box {
    const struct read_task *task;
    const struct dataset *dataset;
    size_t origin[3], shape[3];
    int descriptor;
    struct h5_decoder *decoder;
};

static size_t get_line_bytes(const struct box *box)
{
    return box->shape[2] * box->dataset->dtype.bytes;
}

/* Chunks at the edge extend beyond the dataset. */
static size_t get_valid_line_bytes(const struct box *box)
{
    return size_min(box->shape[2], box->dataset->shape[2] - box->origin[2]) *
           box->dataset->dtype.bytes;
}

static size_t get_box_bytes(const struct box *box)
{
    return box->shape[0] * box->shape[1] * get_line_bytes(box);
}

/* From the task's first index along `axis` to its last. */
static struct range get_task_span(const struct read_task *task, size_t axis)
{
    const struct dataset *dataset = task->frames->dataset;
    if (axis == dataset_get_frame_axis(dataset))
        return (struct range){task->frames->index, task->frames[task->frame_count - 1].index + 1};
    return axis == dataset_get_row_axis(dataset) ? task->rows
                                                 : (struct range){0, dataset->shape[2]};
}

static int compare_frame_index(const void *index, const void *frame)
{
    const size_t a = *(const size_t *)index, b = ((const struct frame *)frame)->index;
    return (a > b) - (a < b);
}

/* nullptr if the line is not requested. */
static char *get_line_destination(const struct box *box, size_t line)
{
    const struct read_task *task = box->task;
    const struct dataset *dataset = box->dataset;
    const size_t position[] = {box->origin[0] + line / box->shape[1],
                               box->origin[1] + line % box->shape[1]};
    const size_t row = position[dataset_get_row_axis(dataset)] - task->rows.first;
    if (row >= range_get_length(task->rows) || task->slots[row] == ROW_NOT_REQUESTED)
        return nullptr;
    const struct frame *frame = bsearch(&position[dataset_get_frame_axis(dataset)], task->frames,
                                        task->frame_count, sizeof *frame, compare_frame_index);
    if (!frame)
        return nullptr;
    const size_t pixel = (task->slots[row] - task->first_slot) * dataset->shape[2] + box->origin[2];
    /* NOLINTNEXTLINE(clang-analyzer-core.NullPointerArithm): destination is set before any read */
    return task->destination + (size_t)(frame - task->frames) * task->frame_bytes +
           pixel * dataset->dtype.bytes;
}

static bool is_range_requested(const void *user_data, struct range bytes)
{
    const struct box *box = user_data;
    for (size_t line = bytes.first / get_line_bytes(box); line * get_line_bytes(box) < bytes.end;
         line++)
        if (get_line_destination(box, line))
            return true;
    return false;
}

static void copy_range(const void *user_data, struct range bytes, const char *decoded)
{
    const struct box *box = user_data;
    const size_t stride = get_line_bytes(box), valid_bytes = get_valid_line_bytes(box);
    for (size_t line = bytes.first / stride; line * stride < bytes.end; line++) {
        char *destination = get_line_destination(box, line);
        const size_t start = line * stride;
        const size_t first = size_max(start, bytes.first),
                     end = size_min(start + valid_bytes, bytes.end);
        if (destination && first < end)
            memcpy(destination + (first - start), decoded + (first - bytes.first), end - first);
    }
}

/* Consecutive bytes of a file with many destinations, for one preadv. */
struct vector_read {
    struct range bytes;
    int count;
    struct iovec parts[IOV_MAX];
};

static bool vector_read_flush(struct vector_read *pending, const struct box *box,
                              struct error *error)
{
    const int count = pending->count;
    size_t offset = pending->bytes.first;
    pending->count = 0;
    if (count == 0 || preadv(box->descriptor, pending->parts, count, (off_t)offset) ==
                          (ssize_t)range_get_length(pending->bytes))
        return true;
    /* Reading each part separately completes a short read, or reports its cause. */
    for (int i = 0; i < count; offset += pending->parts[i++].iov_len)
        if (!file_read_at(box->descriptor, box->task->file->path, pending->parts[i].iov_base,
                          pending->parts[i].iov_len, offset, error))
            return false;
    return true;
}

static bool vector_read_add(struct vector_read *pending, const struct box *box, size_t offset,
                            struct iovec part, struct error *error)
{
    if ((offset != pending->bytes.end || pending->count == IOV_MAX) &&
        !vector_read_flush(pending, box, error))
        return false;
    struct iovec *last = pending->count ? &pending->parts[pending->count - 1] : nullptr;
    if (last && (char *)last->iov_base + last->iov_len == part.iov_base)
        last->iov_len += part.iov_len;
    else
        pending->parts[pending->count++] = part;
    pending->bytes = (struct range){last ? pending->bytes.first : offset, offset + part.iov_len};
    return true;
}

/* The part of the task's span that is in the box, relative to its origin. */
static struct range get_span_in_box(const struct box *box, size_t axis)
{
    const struct range span = get_task_span(box->task, axis);
    const size_t origin = box->origin[axis];
    return (struct range){size_max(span.first, origin) - origin,
                          size_min(span.end - origin, box->shape[axis])};
}

static bool read_plain(const struct box *box, size_t offset, struct vector_read *pending,
                       struct error *error)
{
    const struct range outer = get_span_in_box(box, 0), inner = get_span_in_box(box, 1);
    for (size_t i = outer.first; i < outer.end; i++)
        for (size_t j = inner.first; j < inner.end; j++) {
            const size_t line = i * box->shape[1] + j;
            const struct iovec part = {get_line_destination(box, line), get_valid_line_bytes(box)};
            if (part.iov_base &&
                !vector_read_add(pending, box, offset + line * get_line_bytes(box), part, error))
                return false;
        }
    return true;
}

static bool read_chunk(const struct box *box, struct vector_read *pending, struct error *error)
{
    const struct dataset *dataset = box->dataset;
    if (!dataset->array || dataset->array->storage == H5_STORAGE_CONTIGUOUS)
        return read_plain(box, dataset->offset, pending, error);
    const struct h5_chunk chunk = h5_array_get_chunk(dataset->array, box->origin);
    if (chunk.bytes == 0)
        return fail(error, STATUS_INVALID, "it was never written: the scan is unfinished");
    if (dataset->access == ACCESS_PLAIN ||
        (dataset->access == ACCESS_SEEKING && chunk.skipped_filters))
        return read_plain(box, chunk.offset, pending, error);

    const struct h5_filters *filters = &dataset->array->filters;
    const struct h5_chunk_sink sink = {is_range_requested, copy_range, box};
    const char *path = box->task->file->path;
    if (dataset->access == ACCESS_FILTERED)
        return h5_decoder_load(box->decoder, box->descriptor, path, chunk.offset, chunk.bytes,
                               error) &&
               h5_filters_decode(filters, chunk.skipped_filters, box->decoder, chunk.bytes,
                                 get_box_bytes(box), &sink, error);
    const struct h5_seek seek = {.filter = filters->stages,
                                 .descriptor = box->descriptor,
                                 .path = path,
                                 .offset = chunk.offset,
                                 .stored_bytes = chunk.bytes,
                                 .chunk_bytes = get_box_bytes(box),
                                 .index = h5_array_get_block_index(dataset->array, box->origin),
                                 .decoder = box->decoder};
    const struct range lines = get_span_in_box(box, 1);
    return h5_filters_seek(
        &seek, (struct range){lines.first * get_line_bytes(box), lines.end * get_line_bytes(box)},
        &sink, error);
}

static struct box get_first_chunk(const struct read_task *task)
{
    struct box box = {.task = task, .dataset = task->frames->dataset};
    for (size_t axis = 0; axis < 3; axis++) {
        box.shape[axis] = box.dataset->chunk[axis];
        box.origin[axis] = get_task_span(task, axis).first / box.shape[axis] * box.shape[axis];
    }
    return box;
}

static bool advance_chunk(struct box *box)
{
    for (size_t axis = 3; axis-- > 0;) {
        const struct range span = get_task_span(box->task, axis);
        box->origin[axis] += box->shape[axis];
        if (box->origin[axis] < span.end)
            return true;
        box->origin[axis] = span.first / box->shape[axis] * box->shape[axis];
    }
    return false;
}

static bool has_requested_rows(const struct box *box)
{
    const size_t axis = dataset_get_row_axis(box->dataset);
    const struct range rows = get_span_in_box(box, axis);
    for (size_t row = rows.first; row < rows.end; row++)
        if (box->task->slots[box->origin[axis] + row - box->task->rows.first] != ROW_NOT_REQUESTED)
            return true;
    return false;
}

static bool read_chunks(const struct read_task *task, int descriptor, struct h5_decoder *decoder,
                        struct error *error)
{
    struct vector_read pending;
    pending.count = 0;
    pending.bytes = (struct range){};
    struct box box = get_first_chunk(task);
    box.descriptor = descriptor;
    box.decoder = decoder;
    do {
        if (has_requested_rows(&box) && !read_chunk(&box, &pending, error))
            return box.dataset->name &&
                   fail_with_context(error, "%s::%s, at (%zu, %zu, %zu)", task->file->path,
                                     box.dataset->name, box.origin[0], box.origin[1],
                                     box.origin[2]);
    } while (advance_chunk(&box));
    return vector_read_flush(&pending, &box, error);
}

static bool read_through_library(const struct read_task *task, struct pages *buffer,
                                 struct error *error)
{
    struct box box = get_first_chunk(task);
    const struct dataset *dataset = box.dataset;
    for (size_t axis = 0; axis < 3; axis++) {
        box.origin[axis] = get_task_span(task, axis).first;
        box.shape[axis] = range_get_length(get_task_span(task, axis));
    }
    if (!pages_reserve(buffer, get_box_bytes(&box), error))
        return false;
    if (!h5_array_read(dataset->array, box.origin, box.shape, buffer->bytes, error))
        return fail_with_context(error, "%s::%s", task->file->path, dataset->name);
    copy_range(&box, (struct range){0, get_box_bytes(&box)}, buffer->bytes);
    return true;
}

static bool read_pages(const struct read_task *task, struct pages *buffer, struct error *error)
{
    struct box box = get_first_chunk(task);
    if (!pages_reserve(buffer, get_box_bytes(&box), error))
        return false;
    do {
        const struct dataset *dataset =
            task->dataset_index->datasets[box.dataset->index + box.origin[0]];
        if (!has_requested_rows(&box))
            continue;
        if (!frame_file_read(task->dataset_index->files[dataset->file_index].path, &dataset->page,
                             buffer->bytes, error))
            return false;
        copy_range(&box, (struct range){0, get_box_bytes(&box)}, buffer->bytes);
    } while (advance_chunk(&box));
    return true;
}

bool read_task_run(const struct read_task *task, struct h5_decoder *decoder, struct error *error)
{
    if (task->frames->dataset->tiles)
        return tiles_read(task, decoder, error);
    const struct input_file *file = task->file;
    const enum dataset_access access = task->frames->dataset->access;
    if (access == ACCESS_FRAME_FILE)
        return read_pages(task, &decoder->buffers[0], error);
    if (access == ACCESS_LIBRARY)
        return read_through_library(task, &decoder->buffers[0], error);
    if (file->descriptor >= 0)
        return read_chunks(task, file->descriptor, decoder, error);
    const int descriptor = open(file->path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return fail_errno(error, STATUS_FAILED, "cannot open %s", file->path);
    const bool ok = read_chunks(task, descriptor, decoder, error);
    close(descriptor);
    return ok;
}

void read_task_locate_chunks(const struct read_task *task)
{
    struct box box = get_first_chunk(task);
    if (!box.dataset->array || box.dataset->array->storage != H5_STORAGE_CHUNKED)
        return;
    do {
        if (has_requested_rows(&box))
            h5_array_get_chunk(box.dataset->array, box.origin);
    } while (advance_chunk(&box));
}
