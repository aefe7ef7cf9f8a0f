#include "input/tiles.h"

#include <stdlib.h>
#include <string.h>

struct tile {
    const struct tile_mapping *mapping;
    size_t position; /* in mapping->source_frames */
};

struct frame_tiles {
    struct tile *tiles;
    size_t count;
};

struct tile_index {
    const struct dataset_index *dataset_index;
    struct tile_mapping **mappings;
    size_t mapping_count, frame_count;
    size_t max_chunk_frames, max_chunk_rows; /* of the compressed sources */
    struct frame_tiles frames[];
};

struct tile_index *tile_index_create(const struct dataset_index *dataset_index, size_t frame_count,
                                     struct error *error)
{
    struct tile_index *index =
        allocate_array(1, sizeof *index + frame_count * sizeof *index->frames, error);
    if (index) {
        index->dataset_index = dataset_index;
        index->frame_count = frame_count;
        index->max_chunk_frames = index->max_chunk_rows = 1;
    }
    return index;
}

void tile_index_destroy(struct tile_index *index)
{
    if (!index)
        return;
    for (size_t i = 0; i < index->frame_count; i++)
        free(index->frames[i].tiles);
    for (size_t i = 0; i < index->mapping_count; i++)
        free(index->mappings[i]);
    free((void *)index->mappings);
    free(index);
}

bool tile_index_add(struct tile_index *index, struct tile_mapping *mapping, struct error *error)
{
    struct tile_mapping **mappings = (struct tile_mapping **)array_grow(
        (void *)index->mappings, index->mapping_count, sizeof(void *), error);
    if (!mappings) {
        free(mapping);
        return false;
    }
    index->mappings = mappings;
    mappings[index->mapping_count++] = mapping;
    for (size_t i = 0; i < mapping->frame_count; i++) {
        const struct dataset *source = mapping->source_frames[i].dataset;
        if (!source)
            continue;
        struct frame_tiles *frame = &index->frames[h5_blocks_get_index(mapping->frames, i)];
        struct tile *tiles = array_grow(frame->tiles, frame->count, sizeof *tiles, error);
        if (!tiles)
            return false;
        frame->tiles = tiles;
        tiles[frame->count++] = (struct tile){mapping, i};
        if (access_reads_whole_chunks(source->access)) {
            index->max_chunk_frames =
                size_max(index->max_chunk_frames, source->chunk[dataset_get_frame_axis(source)]);
            index->max_chunk_rows =
                size_max(index->max_chunk_rows, source->chunk[dataset_get_row_axis(source)]);
        }
    }
    return true;
}

void tile_index_set_chunk_shape(const struct tile_index *index, struct dataset *virtual)
{
    const size_t frame_axis = dataset_get_frame_axis(virtual),
                 row_axis = dataset_get_row_axis(virtual);
    virtual->chunk[frame_axis] = size_min(index->max_chunk_frames, virtual->shape[frame_axis]);
    virtual->chunk[row_axis] = size_min(index->max_chunk_rows, virtual->shape[row_axis]);
}

/* nullptr if the task does not request that row of its frame number `frame_offset`. */
static char *get_destination_row(const struct read_task *task, size_t frame_offset, size_t row)
{
    const struct dataset *virtual = task->frames->dataset;
    const uint32_t slot = task->slots[row - task->rows.first];
    if (slot == ROW_NOT_REQUESTED)
        return nullptr;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullPointerArithm): destination is set before any read */
    return task->destination + frame_offset * task->frame_bytes +
           (slot - task->first_slot) * virtual->shape[2] * virtual->dtype.bytes;
}

static void write_fill_value(const struct read_task *task)
{
    const struct dataset *virtual = task->frames->dataset;
    const size_t pixel_bytes = virtual->dtype.bytes, row_bytes = virtual->shape[2] * pixel_bytes;
    char *first_row = get_destination_row(task, 0, task->rows.first);
    for (size_t offset = 0; offset < row_bytes; offset += pixel_bytes)
        memcpy(first_row + offset, virtual->array->fill, pixel_bytes);
    for (size_t i = 0; i < task->frame_count; i++)
        for (size_t row = task->rows.first; row < task->rows.end; row++) {
            char *destination = get_destination_row(task, i, row);
            if (destination && destination != first_row)
                memcpy(destination, first_row, row_bytes);
        }
}

/* Tiles of one mapping that are read together: consecutive frames of the task, from one source. */
struct tile_run {
    const struct tile_mapping *mapping;
    size_t position, frame_offset, frame_count;
};

/* Whether the mapping's tiles at `position` - 1 and `position` belong to one run, given that the
 * task has at least one of them at the respective index `frame_offset` - 1 or `frame_offset`. */
static bool continues_run(const struct read_task *task, const struct tile_mapping *mapping,
                          size_t position, size_t frame_offset)
{
    if (position == 0 || frame_offset == 0 || position == mapping->frame_count ||
        frame_offset == task->frame_count)
        return false;
    const struct frame *current = &mapping->source_frames[position], *previous = current - 1;
    return current->dataset == previous->dataset && current->index > previous->index &&
           task->frames[frame_offset].index == h5_blocks_get_index(mapping->frames, position) &&
           task->frames[frame_offset - 1].index ==
               h5_blocks_get_index(mapping->frames, position - 1);
}

/* The length of the contiguous segment of `blocks` that starts at `position`. */
static size_t get_segment_length(struct h5_blocks blocks, size_t position)
{
    return blocks.stride == blocks.block ? SIZE_MAX : blocks.block - position % blocks.block;
}

static void copy_columns(const struct tile_mapping *mapping, size_t pixel_bytes, const char *source,
                         char *destination)
{
    for (size_t i = 0, length; i < mapping->column_count; i += length) {
        length = size_min(mapping->column_count - i,
                          size_min(get_segment_length(mapping->columns, i),
                                   get_segment_length(mapping->source_columns, i)));
        memcpy(destination + h5_blocks_get_index(mapping->columns, i) * pixel_bytes,
               source + h5_blocks_get_index(mapping->source_columns, i) * pixel_bytes,
               length * pixel_bytes);
    }
}

/* `source_task` holds the mapping's rows at `positions`, without those that were not requested. */
static void copy_run(const struct read_task *task, const struct tile_run *run,
                     struct range positions, const struct read_task *source_task)
{
    const size_t pixel_bytes = task->frames->dataset->dtype.bytes;
    const char *source_row = source_task->destination;
    for (size_t i = 0; i < run->frame_count; i++)
        for (size_t position = positions.first; position < positions.end; position++) {
            char *destination = get_destination_row(
                task, run->frame_offset + i, h5_blocks_get_index(run->mapping->rows, position));
            if (!destination)
                continue;
            copy_columns(run->mapping, pixel_bytes, source_row, destination);
            source_row += source_task->frames->dataset->shape[2] * pixel_bytes;
        }
}

static bool is_row_requested(const struct read_task *task, const struct tile_mapping *mapping,
                             size_t position)
{
    return get_destination_row(task, 0, h5_blocks_get_index(mapping->rows, position)) != nullptr;
}

/* Positions among the mapping's rows, from the first that the task requests to the last. */
static struct range find_row_positions(const struct read_task *task,
                                       const struct tile_mapping *mapping)
{
    struct range positions = {h5_blocks_count_below(mapping->rows, task->rows.first),
                              h5_blocks_count_below(mapping->rows, task->rows.end)};
    while (positions.first < positions.end && !is_row_requested(task, mapping, positions.first))
        positions.first++;
    while (positions.first < positions.end && !is_row_requested(task, mapping, positions.end - 1))
        positions.end--;
    return positions;
}

static bool read_run(const struct read_task *task, const struct tile_run *run,
                     struct h5_decoder *decoder, struct pages *buffer, struct error *error)
{
    const struct tile_mapping *mapping = run->mapping;
    const struct range positions = find_row_positions(task, mapping);
    if (positions.first == positions.end)
        return true;
    const struct frame *frames = &mapping->source_frames[run->position];
    const struct dataset *source = frames->dataset, *virtual = task->frames->dataset;
    const struct range rows = {h5_blocks_get_index(mapping->source_rows, positions.first),
                               h5_blocks_get_index(mapping->source_rows, positions.end - 1) + 1};
    uint32_t *slots = allocate_array(range_get_length(rows), sizeof *slots, error);
    if (!slots)
        return false;
    for (size_t i = 0; i < range_get_length(rows); i++)
        slots[i] = ROW_NOT_REQUESTED;
    uint32_t slot_count = 0;
    for (size_t position = positions.first; position < positions.end; position++)
        if (is_row_requested(task, mapping, position))
            slots[h5_blocks_get_index(mapping->source_rows, position) - rows.first] = slot_count++;

    const size_t frame_pixel_count = slot_count * source->shape[2];
    const size_t pixel_count = run->frame_count * frame_pixel_count;
    bool ok = pages_reserve(
        buffer, pixel_count * size_max(source->dtype.bytes, virtual->dtype.bytes), error);
    const struct read_task source_task = {
        .file = &virtual->tiles->dataset_index->files[source->file_index],
        .frames = frames,
        .frame_count = run->frame_count,
        .rows = rows,
        .slots = slots,
        .destination = buffer->bytes,
        .frame_bytes = frame_pixel_count * source->dtype.bytes};
    ok = ok && read_task_run(&source_task, decoder, error) &&
         h5_convert_pixels(source->dtype, virtual->dtype, buffer->bytes, pixel_count, error);
    if (ok)
        copy_run(task, run, positions, &source_task);
    free(slots);
    return ok;
}

bool tiles_read(const struct read_task *task, struct h5_decoder *decoder, struct error *error)
{
    struct pages buffer = {};
    bool ok = true;
    write_fill_value(task);
    for (size_t offset = 0; ok && offset < task->frame_count; offset++) {
        const struct frame_tiles *frame =
            &task->frames->dataset->tiles->frames[task->frames[offset].index];
        for (size_t i = 0; ok && i < frame->count; i++) {
            struct tile_run run = {frame->tiles[i].mapping, frame->tiles[i].position, offset, 1};
            if (continues_run(task, run.mapping, run.position, offset))
                continue;
            while (continues_run(task, run.mapping, run.position + run.frame_count,
                                 offset + run.frame_count))
                run.frame_count++;
            ok = read_run(task, &run, decoder, &buffer, error);
        }
    }
    pages_release(&buffer);
    return ok;
}
