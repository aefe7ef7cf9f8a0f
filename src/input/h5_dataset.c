#include "input/h5_dataset.h"

#include "base/text.h"
#include "input/virtual_dataset.h"

#include <string.h>

/* Data Exchange names the axes as in "theta:y:x". Other names say nothing about the order. */
static bool read_axis_order(const struct h5_input *input, const char *path, struct dataset *dataset,
                            struct error *error)
{
    struct h5_text axes = h5_input_read_attribute(input, path, "axes");
    const char *names[3] = {"", "", ""};
    char *tokenizer_state = nullptr;
    for (size_t axis = 0; axis < 3; axis++) {
        const char *name = strtok_r(axis ? nullptr : axes.text, ":, ", &tokenizer_state);
        names[axis] = name ? name : "";
    }
    if (strcmp(names[0], "x") == 0 || strcmp(names[1], "x") == 0)
        return fail(error, STATUS_INVALID,
                    "its axes are %s:%s:%s; only theta:y:x and y:theta:x can be read", names[0],
                    names[1], names[2]);
    dataset->is_sinogram_order = strcmp(names[0], "y") == 0;
    return true;
}

static enum dataset_access choose_access(const struct h5_array *array)
{
    if (array->storage != H5_STORAGE_CONTIGUOUS && array->storage != H5_STORAGE_CHUNKED)
        return ACCESS_LIBRARY;
    if (array->filters.count == 0)
        return ACCESS_PLAIN;
    /* The rows of a slab are contiguous only if chunk[0] is 1. */
    return array->chunk[0] == 1 && h5_filters_can_seek(&array->filters) ? ACCESS_SEEKING
                                                                        : ACCESS_FILTERED;
}

static struct dataset *open_dataset(struct dataset_index *dataset_index,
                                    const struct h5_input *input, const char *path,
                                    struct error *error)
{
    struct h5_array *array = h5_array_open(input, path, error);
    struct dataset *dataset =
        array ? dataset_index_add_dataset(dataset_index, array->file, error) : nullptr;
    if (!dataset) {
        h5_array_close(array);
        return nullptr;
    }
    dataset->array = array;
    dataset->dtype = array->dtype;
    dataset->offset = array->offset;
    dataset->access = choose_access(array);
    memcpy(dataset->shape, array->shape, sizeof dataset->shape);
    memcpy(dataset->chunk, array->chunk, sizeof dataset->chunk);
    if (dataset->access == ACCESS_LIBRARY && array->filters.count == 0 &&
        memcmp(array->chunk, array->shape, sizeof array->shape) == 0)
        dataset->chunk[0] = 1;
    dataset->name = text_copy(path, error);
    return dataset->name ? dataset : nullptr;
}

static void describe_storage(const struct dataset *dataset, char *text, size_t size)
{
    static const char *const names[] = {"contiguous", "chunks", "virtual", "read through HDF5"};
    const struct h5_array *array = dataset->array;
    text_format(text, size, "%s", names[array->storage]);
    if (array->storage == H5_STORAGE_CHUNKED)
        text_format(text, size, "chunks of %zu x %zu x %zu", array->chunk[0], array->chunk[1],
                    array->chunk[2]);
    for (size_t i = 0; i < array->filters.count; i++)
        text_append(text, size, ", %s", array->filters.stages[i].name);
    if (dataset->is_sinogram_order)
        text_append(text, size, ", sinogram order");
}

/* Chunks are written in order, so only a frame's first and last chunk are checked. A missing chunk
 * between them is an error when it is read. */
static bool is_written(const struct dataset *dataset, size_t index)
{
    if (dataset->array->storage != H5_STORAGE_CHUNKED)
        return !dataset->array->is_unwritten && dataset->array->storage != H5_STORAGE_VIRTUAL;
    size_t first[3] = {},
           last[] = {dataset->shape[0] - 1, dataset->shape[1] - 1, dataset->shape[2] - 1};
    first[dataset_get_frame_axis(dataset)] = last[dataset_get_frame_axis(dataset)] = index;
    return h5_array_get_chunk(dataset->array, first).bytes &&
           h5_array_get_chunk(dataset->array, last).bytes;
}

static bool add_frames(struct dataset_index *dataset_index, struct dataset *dataset, size_t depth,
                       struct frame_list *list, struct error *error)
{
    const size_t frame_count = dataset->shape[dataset_get_frame_axis(dataset)];

    if (!frame_list_accept(list, frame_count, dataset->shape[dataset_get_row_axis(dataset)],
                           dataset->shape[2], dataset->dtype, error))
        return false;
    describe_storage(dataset, list->storage, sizeof list->storage);

    if (dataset->access != ACCESS_LIBRARY && !h5_array_build_index(dataset->array, error))
        return false;
    for (size_t i = 0; i < frame_count; i++)
        if (!frame_list_add(
                list,
                (struct frame){.dataset = is_written(dataset, i) ? dataset : nullptr, .index = i},
                error))
            return false;
    return dataset->array->storage != H5_STORAGE_VIRTUAL ||
           virtual_dataset_resolve(dataset_index, dataset, depth, list, error);
}

bool h5_dataset_add_frames(struct dataset_index *dataset_index, const struct h5_input *input,
                           const char *path, enum stack_kind stack, struct frame_list *list,
                           struct error *error)
{
    struct dataset *dataset = open_dataset(dataset_index, input, path, error);
    if (!dataset)
        return false;
    dataset->is_sinogram_order = dataset->array->rank == 2 && stack == STACK_PROJECTIONS;
    return ((dataset->array->rank == 2 || read_axis_order(input, path, dataset, error)) &&
            add_frames(dataset_index, dataset, 0, list, error)) ||
           fail_with_context(error, "%s::%s", input->path, path);
}

bool h5_dataset_add_source_frames(struct dataset_index *dataset_index, const struct h5_input *input,
                                  const char *path, const struct dataset *parent, size_t depth,
                                  struct frame_list *list, struct error *error)
{
    struct dataset *dataset = open_dataset(dataset_index, input, path, error);
    if (!dataset)
        return false;
    dataset->is_sinogram_order = parent->is_sinogram_order;
    return add_frames(dataset_index, dataset, depth, list, error);
}
