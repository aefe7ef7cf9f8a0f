#include "bench/write_benchmark.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/random.h"
#include "h5/write_collective.h"
#include "output/format/storage.h"
#include "output/writer_pool.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#define DATASET_NAME "/data"

constexpr int SLICE_WIDTH = 2048;
constexpr int SLICES_PER_COLLECTIVE_WRITE = 4;
constexpr size_t SLICE_BYTES = sizeof(float) * SLICE_WIDTH * SLICE_WIDTH;

struct trial {
    const struct context *context;
    bool (*write)(struct trial *trial, struct error *error);
    size_t slices_per_write, buffer_slice_count;

    /* Set by run_trial. */
    char directory[PATH_MAX];
    char *voxels;
    size_t slices_per_rank;
    atomic_size_t started_slice_count;
};

/* Data that a file system cannot compress. */
static void fill_with_noise(uint64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        values[i] = random_get_bits(0, i);
}

static bool is_trial_file(const char *name)
{
    return storage_is_numbered_name(name, "part_", ".h5");
}

static bool create_directory(struct trial *trial, const char *parent, size_t bytes,
                             struct error *error)
{
    return directory_check_space(parent, bytes, "the trial", error) &&
           path_format(trial->directory, error, "%s/tomolith-bench-XXXXXX", parent) &&
           (mkdtemp(trial->directory) ||
            fail_errno(error, STATUS_INVALID, "cannot create a directory in %s", parent));
}

static bool run_trial(struct trial *trial, const char *parent, size_t min_bytes,
                      struct write_benchmark *result, struct error *error)
{
    const struct comm *comm = trial->context->comm;
    const size_t round_bytes = comm_get_size(comm) * trial->slices_per_write * SLICE_BYTES;
    const size_t round_count = size_max(divide_up(min_bytes, round_bytes), 1);
    const size_t bytes = round_count * round_bytes;
    trial->slices_per_rank = round_count * trial->slices_per_write;
    trial->voxels = allocate_array(trial->buffer_slice_count, SLICE_BYTES, error);
    bool ok =
        comm_sync_error(comm, trial->voxels != nullptr, error) &&
        comm_sync_error(comm, !comm_is_root(comm) || create_directory(trial, parent, bytes, error),
                        error);
    if (ok) {
        fill_with_noise((uint64_t *)trial->voxels,
                        trial->buffer_slice_count * SLICE_BYTES / sizeof(uint64_t));
        comm_broadcast(comm, trial->directory, sizeof trial->directory);
        const double start = clock_get_seconds();
        ok = comm_sync_error(comm, trial->write(trial, error), error);
        *result = (struct write_benchmark){bytes, clock_get_seconds() - start};
        struct error ignored;
        const bool is_removed =
            !comm_is_root(comm) ||
            storage_remove(trial->directory, is_trial_file, ok ? error : &ignored);
        ok = ok && comm_sync_error(comm, is_removed, error);
    }
    free(trial->voxels);
    return ok;
}

static bool write_rounds(const struct trial *trial, const struct partition *partition,
                         const char *path, int descriptor, struct error *error)
{
    const struct comm *comm = trial->context->comm;
    struct h5_collective *stack = h5_collective_open(comm, path, DATASET_NAME, error);
    bool ok = comm_sync_error(comm, stack != nullptr, error);
    for (size_t round = 0; ok && round < partition_get_round_count(partition); round++) {
        const struct range slab = partition_get_slab(partition, round, comm_get_rank(comm));
        ok = comm_sync_error(
            comm, h5_collective_write(stack, slab, partition->slab_size, trial->voxels, error),
            error);
        storage_start_writeback(descriptor, slab.first * SLICE_BYTES,
                                range_get_length(slab) * SLICE_BYTES);
    }
    struct error ignored;
    return h5_collective_close(stack, ok ? error : &ignored) && ok;
}

static bool write_shared_file(struct trial *trial, struct error *error)
{
    const struct comm *comm = trial->context->comm;
    const size_t slice_count = trial->slices_per_rank * comm_get_size(comm);
    const struct partition partition = {.slices = {0, slice_count},
                                        .rank_count = comm_get_size(comm),
                                        .slab_size = trial->slices_per_write};
    const struct h5_stack stack = {H5_ELEMENT_FLOAT32, slice_count, SLICE_WIDTH, SLICE_WIDTH};
    char path[PATH_MAX];
    size_t data_offset;
    const bool is_created = path_format(path, error, "%s/part_0.h5", trial->directory) &&
                            (!comm_is_root(comm) ||
                             storage_create_stack(path, DATASET_NAME, &stack, &data_offset, error));
    if (!comm_sync_error(comm, is_created, error))
        return false;
    const int descriptor = open(path, O_WRONLY | O_CLOEXEC);
    const bool ok =
        write_rounds(trial, &partition, path, descriptor, error) && file_sync(path, error);
    if (descriptor >= 0)
        close(descriptor);
    return ok;
}

bool write_benchmark_run_collective(const struct context *context, const char *directory,
                                    size_t bytes, struct write_benchmark *result,
                                    struct error *error)
{
    struct trial trial = {.context = context,
                          .write = write_shared_file,
                          .slices_per_write = SLICES_PER_COLLECTIVE_WRITE,
                          .buffer_slice_count = SLICES_PER_COLLECTIVE_WRITE};
    return run_trial(&trial, directory, bytes, result, error);
}

static bool write_thread_file(void *user_data, size_t thread_index, struct error *error)
{
    struct trial *trial = user_data;
    char path[PATH_MAX];
    if (!path_format(path, error, "%s/part_%zu_%zu.h5", trial->directory,
                     comm_get_rank(trial->context->comm), thread_index))
        return false;
    const int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return fail_errno(error, STATUS_FAILED, "cannot create %s", path);
    bool ok = true;
    for (size_t offset = 0; ok && trial->started_slice_count++ < trial->slices_per_rank;
         offset += SLICE_BYTES) {
        ok = file_write_at(descriptor, path, trial->voxels + thread_index * SLICE_BYTES,
                           SLICE_BYTES, offset, error);
        storage_start_writeback(descriptor, offset, SLICE_BYTES);
    }
    close(descriptor);
    return ok && file_sync(path, error);
}

/* One thread for each slice of the buffer. */
static bool write_thread_files(struct trial *trial, struct error *error)
{
    return thread_pool_run(trial->context->pool, trial->buffer_slice_count, write_thread_file,
                           trial, error);
}

bool write_benchmark_run_parallel(const struct context *context, const char *directory,
                                  size_t bytes, struct write_benchmark *result, struct error *error)
{
    struct trial trial = {.context = context,
                          .write = write_thread_files,
                          .slices_per_write = 1,
                          .buffer_slice_count = writer_pool_count_threads(context->pool)};
    return run_trial(&trial, directory, bytes, result, error);
}
