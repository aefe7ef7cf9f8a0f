/* One HDF5 file with a contiguous dataset, which the ranks write collectively. */
#include "output/format/output_format.h"

#include "base/thread_pool.h"
#include "h5/write_collective.h"
#include "output/format/storage.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

constexpr size_t MIN_WRITEBACK_BYTES = MEBIBYTE;

struct single_writer {
    const struct output_target *target;
    struct h5_collective *stack;
    int descriptor; /* for syncing without HDF5 or MPI, which only the main thread may call */
    struct range writeback_bytes;
    struct thread writeback_thread;
};

static bool is_selected(const struct job_output *options)
{
    return options->format == FORMAT_HDF5 && options->layout == LAYOUT_SINGLE;
}

static bool create_skeleton(const char *path, const struct output_shape *shape, size_t *data_offset,
                            struct error *error)
{
    const struct h5_stack stack = storage_get_stack(shape, shape->slice_count);
    return storage_create_stack(path, OUTPUT_DATASET_NAME, &stack, data_offset, error);
}

static bool copy_bytes(int source, int destination, const char *path, struct range bytes,
                       struct error *error)
{
    const size_t length = range_get_length(bytes);
    void *buffer = allocate_array(length, 1, error);
    const bool ok = buffer && file_read_at(source, path, buffer, length, bytes.first, error) &&
                    file_write_at(destination, path, buffer, length, bytes.first, error);
    free(buffer);
    return ok;
}

/* Copies the bytes before and after the voxels. */
static bool copy_metadata(const char *skeleton_path, const struct output_target *target,
                          struct error *error)
{
    const struct output_shape *shape = &target->shape;
    const int source = open(skeleton_path, O_RDONLY | O_CLOEXEC);
    const int destination = open(target->path, O_WRONLY | O_CLOEXEC);
    const off_t end = source >= 0 && destination >= 0 ? lseek(source, 0, SEEK_END) : -1;
    const struct range head = {0, shape->data_offset};
    const struct range tail = {output_shape_get_slice_offset(shape, shape->slice_count),
                               (size_t)end};
    const bool ok = ((end >= 0 && ftruncate(destination, end) == 0) ||
                     fail_errno(error, STATUS_FAILED, "cannot write %s", target->path)) &&
                    copy_bytes(source, destination, target->path, head, error) &&
                    copy_bytes(source, destination, target->path, tail, error);
    if (source >= 0)
        close(source);
    if (destination >= 0)
        close(destination);
    return ok;
}

/* HDF5 has no journal, so a kill during nexus_metadata_write may have corrupted the file's
 * metadata. They are replaced with those of a new, sparse file. */
static bool reset_metadata(const struct output_target *target, struct error *error)
{
    char skeleton_path[PATH_MAX];
    size_t data_offset = 0;
    if (!path_format(skeleton_path, error, "%s-skeleton", target->path))
        return false;
    const bool ok =
        create_skeleton(skeleton_path, &target->shape, &data_offset, error) &&
        (data_offset == target->shape.data_offset ||
         fail(error, STATUS_FAILED,
              "%s was laid out by another version of HDF5; remove it to restart the job",
              target->path)) &&
        copy_metadata(skeleton_path, target, error);
    unlink(skeleton_path);
    return ok;
}

static bool prepare_file(struct output_target *target, size_t, struct error *error)
{
    struct output_shape *shape = &target->shape;
    if (output_shape_get_resumed_count(shape) > 0)
        return reset_metadata(target, error);
    return create_skeleton(target->path, shape, &shape->data_offset, error);
}

static bool open_file(const struct output_target *target, void **state, struct error *error)
{
    const struct comm *comm = target->context->comm;
    struct single_writer *writer = *state = allocate_array(1, sizeof *writer, error);
    if (writer)
        *writer = (struct single_writer){.target = target,
                                         .descriptor = open(target->path, O_RDWR | O_CLOEXEC)};
    const bool ok = writer && (writer->descriptor >= 0 ||
                               fail_errno(error, STATUS_FAILED, "cannot open %s", target->path));
    if (!comm_sync_error(comm, ok, error))
        return false;
    writer->stack = h5_collective_open(comm, target->path, OUTPUT_DATASET_NAME, error);
    return writer->stack != nullptr;
}

static bool run_writeback(void *user_data, struct error *)
{
    const struct single_writer *writer = user_data;
    storage_start_writeback(writer->descriptor, writer->writeback_bytes.first,
                            range_get_length(writer->writeback_bytes));
    return true;
}

/* Writes to one file are serialised, so another thread starts the writeback of each. */
static void schedule_writeback(struct single_writer *writer, struct range bytes)
{
    struct error ignored; /* the next sync writes these bytes anyway */
    thread_join(&writer->writeback_thread, &ignored);
    writer->writeback_bytes = bytes;
    if (range_get_length(bytes) >= MIN_WRITEBACK_BYTES)
        thread_start(&writer->writeback_thread, run_writeback, writer, &ignored);
}

static bool write_slab(void *state, const struct slab *slab, struct slice_checksum *checksums,
                       struct error *error)
{
    struct single_writer *writer = state;
    const struct output_shape *shape = &writer->target->shape;
    const struct range bytes = {output_shape_get_slice_offset(shape, slab->range.first),
                                output_shape_get_slice_offset(shape, slab->range.end)};
    for (size_t i = 0; i < range_get_length(slab->range); i++) {
        checksums[i].offset = output_shape_get_slice_offset(shape, slab->range.first + i);
        checksums[i].min_file_bytes = checksums[i].offset + output_shape_get_slice_bytes(shape);
    }
    const size_t chunk_size = output_shape_get_last_segment(shape)->partition.chunk_size;
    if (h5_collective_write(writer->stack, slab->range, chunk_size, slab->voxels, error)) {
        schedule_writeback(writer, bytes);
        return true;
    }
    /* MPI-IO gives no errno for a short write. Retrying the last byte obtains one. */
    if (range_get_length(bytes) > 0)
        file_write_at(writer->descriptor, writer->target->path,
                      (const char *)slab->voxels + range_get_length(bytes) - 1, 1, bytes.end - 1,
                      error);
    return false;
}

/* MPI-IO may have moved slices between ranks, so each node syncs the whole file. */
static bool sync_file(void *state, struct range, struct error *error)
{
    const struct single_writer *writer = state;
    return comm_get_local_rank(writer->target->context->comm) > 0 ||
           fdatasync(writer->descriptor) == 0 ||
           fail_errno(error, STATUS_FAILED, "cannot sync %s", writer->target->path);
}

static bool close_file(void *state, struct error *error)
{
    struct single_writer *writer = state;
    schedule_writeback(writer, (struct range){});
    const bool ok = h5_collective_close(writer->stack, error);
    if (writer->descriptor >= 0)
        close(writer->descriptor);
    free(writer);
    return ok;
}

static bool get_slice_path(const char *path, const struct output_shape *, size_t,
                           char slice_path[PATH_MAX], struct error *error)
{
    return path_format(slice_path, error, "%s", path);
}

static bool check_file(const char *path, const struct output_shape *shape, size_t slice_count,
                       struct error *error)
{
    return storage_check_size(path, output_shape_get_slice_offset(shape, slice_count), error);
}

const struct output_format HDF5_SINGLE_FORMAT = {.name = "single",
                                                 .is_selected = is_selected,
                                                 .has_dataset = true,
                                                 .prepare = prepare_file,
                                                 .open = open_file,
                                                 .write_slab = write_slab,
                                                 .sync = sync_file,
                                                 .close = close_file,
                                                 .get_slice_path = get_slice_path,
                                                 .check_files = check_file};
