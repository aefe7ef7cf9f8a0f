#include "output/checksum.h"

#include "base/file.h"
#include "base/text.h"
#include "base/thread_pool.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Part of the checkpoint log's format. Samples are the middle bytes of evenly spaced rows, which
 * include the first and the last: reconstruction.mask does not zero them. */
constexpr int SAMPLE_COUNT = 4;
constexpr size_t MAX_SAMPLE_BYTES = 64;

constexpr int SLICES_PER_TASK = 16;

static struct range get_sample_bytes(const struct output_shape *shape, size_t index)
{
    const size_t row_bytes = shape->column_count * voxel_type_get_bytes(shape->type);
    const size_t byte_count = size_min(row_bytes, MAX_SAMPLE_BYTES);
    const size_t row = index * (shape->row_count - 1) / (SAMPLE_COUNT - 1);
    const size_t first = row * row_bytes + (row_bytes - byte_count) / 2;
    return (struct range){first, first + byte_count};
}

uint64_t checksum_hash_slice(const struct output_shape *shape, const void *voxels)
{
    uint64_t hash = HASH_START;
    for (size_t i = 0; i < SAMPLE_COUNT; i++) {
        const struct range bytes = get_sample_bytes(shape, i);
        hash = hash_bytes(hash, (const char *)voxels + bytes.first, range_get_length(bytes));
    }
    return hash;
}

/* Stays open while consecutive slices are in the same file. */
struct slice_file {
    char path[PATH_MAX];
    int descriptor;
    size_t byte_count;
};

static bool open_slice_file(struct slice_file *file, const char *path, struct error *error)
{
    if (strcmp(file->path, path) == 0)
        return true;
    if (file->descriptor >= 0)
        close(file->descriptor);
    text_format(file->path, sizeof file->path, "%s", path);
    file->descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    const off_t end = file->descriptor < 0 ? -1 : lseek(file->descriptor, 0, SEEK_END);
    if (end < 0)
        return fail_errno(error, STATUS_INVALID, "cannot read %s", path);
    file->byte_count = (size_t)end;
    posix_fadvise(file->descriptor, 0, 0, POSIX_FADV_RANDOM);
    return true;
}

struct verification {
    const char *path;
    const struct output_shape *shape;
    const struct slice_checksum *checksums;
    size_t slice_count;

    pthread_mutex_t lock; /* protects the two members below */
    size_t valid_count;
    struct error *error;
};

static bool verify_slice(const struct verification *verification, size_t slice,
                         struct slice_file *file, struct error *error)
{
    const struct output_shape *shape = verification->shape;
    const struct slice_checksum *expected = &verification->checksums[slice];
    const bool has_checksum = expected->min_file_bytes > 0;
    /* Without a checksum, only contiguous voxels have known offsets. Unwritten bytes read as 0. */
    if (!has_checksum && shape->data_offset == 0)
        return true;
    const size_t offset =
        has_checksum ? expected->offset : output_shape_get_slice_offset(shape, slice);
    char path[PATH_MAX], sample[MAX_SAMPLE_BYTES];
    if (!shape->format->get_slice_path(verification->path, shape, slice, path, error) ||
        !open_slice_file(file, path, error))
        return false;
    if (file->byte_count < expected->min_file_bytes)
        return fail(error, STATUS_INVALID, "%s is truncated", path);
    uint64_t hash = HASH_START;
    bool is_written = false;
    for (size_t i = 0; i < SAMPLE_COUNT; i++) {
        static const char ZEROS[MAX_SAMPLE_BYTES] = {};
        const struct range bytes = get_sample_bytes(shape, i);
        if (!file_read_at(file->descriptor, path, sample, range_get_length(bytes),
                          offset + bytes.first, error))
            return false;
        hash = hash_bytes(hash, sample, range_get_length(bytes));
        is_written |= memcmp(sample, ZEROS, range_get_length(bytes)) != 0;
    }
    return (has_checksum ? hash == expected->hash : is_written) ||
           fail(error, STATUS_INVALID, "slice %zu in %s differs from what was written", slice,
                path);
}

/* Never fails, because a failure would cancel tasks with lower indices. */
static bool verify_slice_range(void *user_data, size_t index, struct error *error)
{
    struct verification *verification = user_data;
    const struct range slices =
        range_get_part((struct range){0, verification->slice_count}, SLICES_PER_TASK, index);
    struct slice_file file = {.descriptor = -1};
    size_t slice = slices.first;
    while (slice < slices.end && verify_slice(verification, slice, &file, error))
        slice++;
    if (file.descriptor >= 0)
        close(file.descriptor);
    pthread_mutex_lock(&verification->lock);
    if (slice < size_min(slices.end, verification->valid_count)) {
        verification->valid_count = slice;
        *verification->error = *error;
    }
    pthread_mutex_unlock(&verification->lock);
    return true;
}

bool checksum_verify_slices(struct thread_pool *pool, const char *path,
                            const struct output_shape *shape,
                            const struct slice_checksum *checksums, size_t slice_count,
                            size_t *valid_count, struct error *error)
{
    /* Slices without checksums precede all others. Their files must at least have their size. */
    size_t unhashed_count = 0;
    while (unhashed_count < slice_count && checksums[unhashed_count].min_file_bytes == 0)
        unhashed_count++;
    *valid_count = 0;
    if (unhashed_count > 0 && !shape->format->check_files(path, shape, unhashed_count, error))
        return false;
    struct verification verification = {.path = path,
                                        .shape = shape,
                                        .checksums = checksums,
                                        .slice_count = slice_count,
                                        .lock = PTHREAD_MUTEX_INITIALIZER,
                                        .valid_count = slice_count,
                                        .error = error};
    struct error ignored;
    thread_pool_run(pool, divide_up(slice_count, SLICES_PER_TASK), verify_slice_range,
                    &verification, &ignored);
    *valid_count = verification.valid_count;
    return *valid_count == slice_count;
}
