/* Part files under a virtual dataset. Writes to one file are serialised by its lock, so each rank
 * interleaves the slices of a slab over several parts of its own. Each segment has new parts. */
#include "output/format/output_format.h"

#include "base/text.h"
#include "comm/comm.h"
#include "output/format/storage.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define PART_DATASET_NAME "/data"
#define SEGMENT_PREFIX "part_%03zu_"

/* A reader holds a descriptor for each part, and its limit is usually 1024. */
constexpr int MAX_PARTS_WITHOUT_WARNING = 900;

struct part_id {
    size_t segment, rank, index;
};

struct part_file {
    char path[PATH_MAX];
    int descriptor; /* -1 for a part without slices */
    size_t data_offset, file_bytes;
};

struct parts_writer {
    const struct output_target *target;
    size_t file_count;
    struct part_file files[];
};

static bool is_selected(const struct job_output *options)
{
    return options->format == FORMAT_HDF5 && options->layout == LAYOUT_PARTS;
}

static bool is_own_file(const char *name)
{
    return storage_is_numbered_name(name, "part_", ".h5");
}

static bool trim_segments(struct output_shape *shape, size_t first_slice, struct error *error)
{
    if (shape->segment_count > 0 && output_shape_get_resumed_count(shape) == first_slice)
        shape->segment_count--; /* it has no checkpoint */
    return shape->segment_count < MAX_WRITE_SEGMENTS ||
           fail(error, STATUS_INVALID,
                "a volume in parts can be resumed %d times; use output.layout single",
                MAX_WRITE_SEGMENTS - 1);
}

/* The index of `slice` within its slab. */
static size_t get_slab_position(const struct write_segment *segment, size_t slice)
{
    return (slice - segment->partition.slices.first) % segment->partition.slab_size;
}

/* Maps the slice at `position` in each of a rank's slabs, before `end_slice`. */
static struct h5_virtual_mapping map_position(const struct write_segment *segment, size_t rank,
                                              size_t position, size_t end_slice)
{
    const struct partition *partition = &segment->partition;
    const size_t first = partition_get_slab(partition, 0, rank).first + position;
    const size_t stride = partition->rank_count * partition->slab_size;
    const size_t part_count = segment->files_per_rank;
    return (struct h5_virtual_mapping){
        .count = first < end_slice ? divide_up(end_slice - first, stride) : 0,
        .first = first,
        .stride = stride,
        .source_first = position / part_count,
        .source_stride = divide_up(partition->slab_size - position % part_count, part_count)};
}

/* How many of the slices before `end_slice` are in the part. */
static size_t count_part_slices(const struct output_shape *shape, struct part_id part,
                                size_t end_slice)
{
    const struct write_segment *segment = &shape->segments[part.segment];
    size_t slice_count = 0;
    for (size_t position = part.index; position < segment->partition.slab_size;
         position += segment->files_per_rank)
        slice_count += map_position(segment, part.rank, position, end_slice).count;
    return slice_count;
}

static size_t get_segment_end(const struct output_shape *shape, size_t segment)
{
    return segment + 1 < shape->segment_count ? shape->segments[segment + 1].partition.slices.first
                                              : shape->slice_count;
}

/* Relative to the master file's directory. */
static void get_part_name(const struct output_shape *shape, struct part_id part,
                          char name[PATH_MAX])
{
    text_format(name, PATH_MAX, "%s/" SEGMENT_PREFIX "%04zu_%02zu.h5", shape->data_directory,
                part.segment, part.rank, part.index);
}

static bool get_part_path(const char *master_path, const struct output_shape *shape,
                          struct part_id part, char part_path[PATH_MAX], struct error *error)
{
    char name[PATH_MAX];
    get_part_name(shape, part, name);
    return storage_get_sibling_path(master_path, name, part_path, error);
}

static struct part_id find_part(const struct output_shape *shape, size_t slice)
{
    size_t index = shape->segment_count - 1;
    while (index > 0 && shape->segments[index].partition.slices.first > slice)
        index--;
    const struct write_segment *segment = &shape->segments[index];
    return (struct part_id){index, partition_get_rank(&segment->partition, slice),
                            get_slab_position(segment, slice) % segment->files_per_rank};
}

struct part_mapper {
    const struct output_shape *shape;
    char part_name[PATH_MAX];
};

/* Each slice of a segment's first round starts one mapping. */
static void map_from_slice(void *user_data, size_t slice, struct h5_virtual_mapping *mapping)
{
    struct part_mapper *mapper = user_data;
    const struct output_shape *shape = mapper->shape;
    const struct part_id part = find_part(shape, slice);
    const struct write_segment *segment = &shape->segments[part.segment];
    if (slice >= partition_get_round(&segment->partition, 0).end)
        return;
    get_part_name(shape, part, mapper->part_name);
    *mapping = map_position(segment, part.rank, get_slab_position(segment, slice),
                            get_segment_end(shape, part.segment));
    mapping->file = mapper->part_name;
    mapping->dataset = PART_DATASET_NAME;
    mapping->source_image_count = count_part_slices(shape, part, shape->slice_count);
}

static bool create_master(const struct output_target *target, struct error *error)
{
    struct h5_writer *writer = h5_writer_create(target->path, error);
    if (!writer)
        return false;
    const size_t slice_count = target->shape.slice_count;
    const struct h5_stack stack = storage_get_stack(&target->shape, slice_count);
    struct part_mapper mapper = {.shape = &target->shape};
    h5_put_virtual_stack(writer, OUTPUT_DATASET_NAME, &stack, slice_count, map_from_slice, &mapper);
    return h5_writer_finish(writer, error);
}

static bool prepare_files(struct output_target *target, size_t logged_segment_count,
                          struct error *error)
{
    const struct output_shape *shape = &target->shape;
    if (output_shape_count_files(shape) > MAX_PARTS_WITHOUT_WARNING)
        log_warning(target->context,
                    "this volume may have %zu parts: raise `ulimit -n` above that to read it",
                    output_shape_count_files(shape));
    char directory[PATH_MAX], prefix[NAME_MAX];
    bool ok = create_master(target, error) &&
              storage_get_sibling_path(target->path, shape->data_directory, directory, error) &&
              directory_create(directory, error);
    /* Segments without a checkpoint, or whose slices are recomputed, have left stale parts. */
    for (size_t segment = shape->segment_count - 1;
         ok && segment < size_max(shape->segment_count, logged_segment_count); segment++) {
        text_format(prefix, sizeof prefix, SEGMENT_PREFIX, segment);
        ok = storage_remove_files(directory, is_own_file, prefix, error);
    }
    return ok;
}

static bool create_part(const struct output_target *target, struct part_id part,
                        struct part_file *file, struct error *error)
{
    const struct output_shape *shape = &target->shape;
    const size_t slice_count = count_part_slices(shape, part, shape->slice_count);
    const struct h5_stack stack = storage_get_stack(shape, slice_count);
    file->descriptor = -1;
    if (slice_count == 0)
        return true;
    if (!get_part_path(target->path, shape, part, file->path, error) ||
        !storage_create_stack(file->path, PART_DATASET_NAME, &stack, &file->data_offset, error))
        return false;
    file->descriptor = open(file->path, O_WRONLY | O_CLOEXEC);
    const off_t end = file->descriptor < 0 ? -1 : lseek(file->descriptor, 0, SEEK_END);
    file->file_bytes = (size_t)end;
    return end >= 0 || fail_errno(error, STATUS_FAILED, "cannot open %s", file->path);
}

static bool open_files(const struct output_target *target, void **state, struct error *error)
{
    const size_t file_count = output_shape_get_last_segment(&target->shape)->files_per_rank;
    struct parts_writer *writer = *state =
        allocate_array(1, sizeof *writer + file_count * sizeof *writer->files, error);
    if (!writer)
        return false;
    writer->target = target;
    bool ok = true;
    for (; ok && writer->file_count < file_count; writer->file_count++) {
        const struct part_id part = {target->shape.segment_count - 1,
                                     comm_get_rank(target->context->comm), writer->file_count};
        ok = create_part(target, part, &writer->files[part.index], error);
    }
    return ok;
}

static bool write_slice(void *state, size_t slice, const void *voxels,
                        struct slice_checksum *checksum, struct error *error)
{
    const struct parts_writer *writer = state;
    const struct output_shape *shape = &writer->target->shape;
    const struct write_segment *segment = output_shape_get_last_segment(shape);
    const struct part_id part = find_part(shape, slice);
    const struct h5_virtual_mapping mapping =
        map_position(segment, part.rank, get_slab_position(segment, slice), slice);
    const struct part_file *file = &writer->files[part.index];
    const size_t bytes = output_shape_get_slice_bytes(shape);
    const size_t offset =
        file->data_offset + (mapping.source_first + mapping.count * mapping.source_stride) * bytes;
    checksum->offset = offset;
    checksum->min_file_bytes = file->file_bytes; /* HDF5 does not open a truncated part */
    if (!file_write_at(file->descriptor, file->path, voxels, bytes, offset, error))
        return false;
    storage_start_writeback(file->descriptor, offset, bytes);
    return true;
}

static bool sync_files(void *state, struct range, struct error *error)
{
    const struct parts_writer *writer = state;
    for (size_t i = 0; i < writer->file_count; i++)
        if (writer->files[i].descriptor >= 0 && fdatasync(writer->files[i].descriptor) != 0)
            return fail_errno(error, STATUS_FAILED, "cannot sync %s", writer->files[i].path);
    const struct output_target *target = writer->target;
    char directory[PATH_MAX];
    return storage_get_sibling_path(target->path, target->shape.data_directory, directory, error) &&
           file_sync(directory, error);
}

static bool close_files(void *state, struct error *error)
{
    struct parts_writer *writer = state;
    bool ok = true;
    for (size_t i = 0; i < writer->file_count; i++)
        if (writer->files[i].descriptor >= 0 && close(writer->files[i].descriptor) != 0)
            ok = fail_errno(error, STATUS_FAILED, "cannot write %s", writer->files[i].path);
    free(writer);
    return ok;
}

static bool get_slice_path(const char *path, const struct output_shape *shape, size_t slice,
                           char slice_path[PATH_MAX], struct error *error)
{
    return get_part_path(path, shape, find_part(shape, slice), slice_path, error);
}

static bool check_files(const char *path, const struct output_shape *shape, size_t slice_count,
                        struct error *error)
{
    for (size_t segment = 0; segment < shape->segment_count; segment++) {
        const size_t part_count = shape->segments[segment].files_per_rank;
        const size_t end_slice = size_min(get_segment_end(shape, segment), slice_count);
        for (size_t i = 0; i < shape->segments[segment].partition.rank_count * part_count; i++) {
            const struct part_id part = {segment, i / part_count, i % part_count};
            const size_t min_bytes = count_part_slices(shape, part, shape->slice_count) *
                                     output_shape_get_slice_bytes(shape);
            char part_path[PATH_MAX];
            if (count_part_slices(shape, part, end_slice) > 0 &&
                !(get_part_path(path, shape, part, part_path, error) &&
                  storage_check_size(part_path, min_bytes, error)))
                return false;
        }
    }
    return true;
}

const struct output_format HDF5_PARTS_FORMAT = {.name = "parts",
                                                .is_selected = is_selected,
                                                .has_dataset = true,
                                                .data_directory_tag = "parts",
                                                .is_own_file = is_own_file,
                                                .trim_segments = trim_segments,
                                                .prepare = prepare_files,
                                                .open = open_files,
                                                .write_slice = write_slice,
                                                .sync = sync_files,
                                                .close = close_files,
                                                .get_slice_path = get_slice_path,
                                                .check_files = check_files};
