/* HDF5 reads a missing source as the fill value, without an error. So the sources are opened here,
 * and frames that map to whole frames are read from them directly. Frames that are tiled from
 * detector modules, cropped or converted are assembled by tiles.c. Irregular and reshaping mappings
 * are left to the library once their sources have been checked. */
#include "input/virtual_dataset.h"

#include "base/text.h"
#include "h5/read_links.h"
#include "input/h5_dataset.h"
#include "input/tiles.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

constexpr int MAX_DEPTH = 8;
constexpr int RESERVED_DESCRIPTOR_COUNT = 256;

struct opened_source {
    char *address;
    struct frame_list list;
};

struct resolver {
    struct dataset_index *dataset_index;
    const struct dataset *virtual;
    size_t depth, frame_count;
    struct frame *frames;
    size_t *covered_pixel_counts; /* for each frame */
    bool needs_assembly, needs_library, is_irregular;
    struct tile_index *tiles;
    void *opened_tree; /* of struct opened, for tsearch */
    size_t opened_count;
    char storage[128]; /* of the first source */
};

static size_t count_frame_pixels(const struct h5_selection *selection, size_t row_axis,
                                 size_t row_count, size_t column_count)
{
    return h5_blocks_count_below(selection->axes[row_axis], row_count) *
           h5_blocks_count_below(selection->axes[2], column_count);
}

/* Returns whether the name has a %b. */
static bool expand_name(const char *pattern, size_t block, char name[PATH_MAX])
{
    bool is_numbered = false;
    *name = '\0';
    for (const char *cursor = pattern; *cursor; cursor++) {
        if (cursor[0] == '%' && cursor[1] == 'b') {
            text_append(name, PATH_MAX, "%zu", block);
            is_numbered = true;
        } else {
            text_append(name, PATH_MAX, "%c", *cursor);
        }
        cursor += cursor[0] == '%' && (cursor[1] == 'b' || cursor[1] == '%');
    }
    return is_numbered;
}

static void destroy_opened_source(void *item)
{
    struct opened_source *opened = item;
    free(opened->address);
    free(opened->list.frames);
    free(opened);
}

static int compare_addresses(const void *first, const void *second)
{
    return strcmp(((const struct opened_source *)first)->address,
                  ((const struct opened_source *)second)->address);
}

static struct opened_source *insert_opened_source(struct resolver *resolver, const char *address,
                                                  struct error *error)
{
    struct opened_source *opened = allocate_array(1, sizeof *opened, error);
    if (!opened)
        return nullptr;
    opened->address = strdup(address);
    if (opened->address && tsearch(opened, &resolver->opened_tree, compare_addresses)) {
        resolver->opened_count++;
        return opened;
    }
    destroy_opened_source(opened);
    error_set(error, STATUS_FAILED, "out of memory for the list of virtual sources");
    return nullptr;
}

static const struct frame_list *open_source(struct resolver *resolver, const char *name,
                                            const char *dataset_name, struct error *error)
{
    char address[2 * PATH_MAX + 2], file[PATH_MAX], path[PATH_MAX];
    text_format(address, sizeof address, "%s::%s", name, dataset_name);
    struct opened_source *const *existing = (struct opened_source *const *)tfind(
        &(struct opened_source){.address = address}, &resolver->opened_tree, compare_addresses);
    if (existing)
        return &(*existing)->list;

    struct opened_source *opened = insert_opened_source(resolver, address, error);
    struct h5_input input = {};
    const bool exists = h5_find_virtual_source(resolver->virtual->array->file, name, file);
    text_format(path, sizeof path, "%s%s", *dataset_name == '/' ? "" : "/", dataset_name);
    const bool ok =
        opened && h5_input_open(&input, file, error) &&
        dataset_index_add_file(resolver->dataset_index, file, nullptr, error) &&
        h5_dataset_add_source_frames(resolver->dataset_index, &input, path, resolver->virtual,
                                     resolver->depth + 1, &opened->list, error);
    h5_input_close(&input);
    if (!ok && !exists)
        text_append(error->message, sizeof error->message, "; set HDF5_VDS_PREFIX if it has moved");
    if (!ok)
        error_add_context(error, "its virtual source %s", address);
    if (ok && resolver->opened_count == 1)
        text_format(resolver->storage, sizeof resolver->storage, "%s", opened->list.storage);
    return ok ? &opened->list : nullptr;
}

/* For selections with equally many pixels in a frame. One that reshapes them needs the library. */
static bool add_tiles(struct resolver *resolver, const struct h5_selection *virtual_selection,
                      const struct h5_selection *source_selection, const struct frame_list *list,
                      size_t frame_count, struct error *error)
{
    const struct dataset *virtual = resolver->virtual;
    const size_t frame_axis = dataset_get_frame_axis(virtual),
                 row_axis = dataset_get_row_axis(virtual);
    const size_t row_count =
        h5_blocks_count_below(virtual_selection->axes[row_axis], virtual->shape[row_axis]);
    const size_t column_count =
        h5_blocks_count_below(virtual_selection->axes[2], virtual->shape[2]);
    resolver->needs_library |=
        row_count != h5_blocks_count_below(source_selection->axes[row_axis], list->row_count);
    if (resolver->needs_library)
        return true;
    struct tile_mapping *mapping =
        allocate_array(1, sizeof *mapping + frame_count * sizeof(struct frame), error);
    if (!mapping)
        return false;
    *mapping = (struct tile_mapping){.frames = virtual_selection->axes[frame_axis],
                                     .rows = virtual_selection->axes[row_axis],
                                     .columns = virtual_selection->axes[2],
                                     .source_rows = source_selection->axes[row_axis],
                                     .source_columns = source_selection->axes[2],
                                     .frame_count = frame_count,
                                     .column_count = column_count};
    for (size_t i = 0; i < frame_count; i++) {
        const size_t index = h5_blocks_get_index(source_selection->axes[frame_axis], i);
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): frame_count <= list->count */
        mapping->source_frames[i] = list->frames[index];
    }
    return tile_index_add(resolver->tiles, mapping, error);
}

static bool apply_mapping(struct resolver *resolver, const struct h5_selection *virtual_selection,
                          const struct h5_selection *source_selection,
                          const struct frame_list *list, struct error *error)
{
    const struct dataset *virtual = resolver->virtual;
    const size_t frame_axis = dataset_get_frame_axis(virtual),
                 row_axis = dataset_get_row_axis(virtual);
    const size_t row_count = virtual->shape[row_axis], column_count = virtual->shape[2];
    const size_t frame_count =
        h5_blocks_count_below(virtual_selection->axes[frame_axis], resolver->frame_count);
    const size_t virtual_pixel_count =
        count_frame_pixels(virtual_selection, row_axis, row_count, column_count);
    const size_t source_pixel_count =
        count_frame_pixels(source_selection, row_axis, list->row_count, list->column_count);
    const size_t source_frame_count =
        h5_blocks_count_below(source_selection->axes[frame_axis], list->count);
    const bool is_regular =
        !virtual_selection->irregular_point_count && !source_selection->irregular_point_count;
    const bool is_frame_to_frame = is_regular && virtual_pixel_count == source_pixel_count;
    const bool is_whole_frame =
        is_frame_to_frame && virtual_pixel_count == row_count * column_count &&
        list->row_count == row_count && list->column_count == column_count &&
        dtype_equals(list->dtype, virtual->dtype);
    const size_t point_count = virtual_selection->irregular_point_count
                                   ? virtual_selection->irregular_point_count
                                   : frame_count * virtual_pixel_count;
    if (!is_frame_to_frame && (is_regular ? source_frame_count * source_pixel_count != point_count
                                          : source_frame_count * source_pixel_count < point_count))
        return fail(
            error, STATUS_INVALID,
            "it holds %zu frames of %zu x %zu pixels, which is not what the mapping expects",
            list->count, list->row_count, list->column_count);

    resolver->needs_assembly |= !is_whole_frame;
    resolver->needs_library |= !is_frame_to_frame;
    resolver->is_irregular |= virtual_selection->irregular_point_count > 0;
    for (size_t i = 0;
         i < (is_frame_to_frame ? size_min(frame_count, source_frame_count) : frame_count); i++) {
        const size_t frame = h5_blocks_get_index(virtual_selection->axes[frame_axis], i);
        const struct frame *source_frame =
            is_frame_to_frame
                ? &list->frames[h5_blocks_get_index(source_selection->axes[frame_axis], i)]
                : nullptr;
        if (is_whole_frame)
            resolver->frames[frame] = *source_frame;
        if (!source_frame || source_frame->dataset)
            resolver->covered_pixel_counts[frame] += divide_up(point_count, frame_count);
    }
    return !is_frame_to_frame || add_tiles(resolver, virtual_selection, source_selection, list,
                                           size_min(frame_count, source_frame_count), error);
}

static bool visit_mapping(void *user_data, const struct h5_mapping *mapping, struct error *error)
{
    struct resolver *resolver = user_data;
    size_t unlimited_axis = 0;
    while (unlimited_axis < 2 && mapping->virtual_selection.axes[unlimited_axis].count != SIZE_MAX)
        unlimited_axis++;
    const struct h5_blocks blocks = mapping->virtual_selection.axes[unlimited_axis];
    for (size_t block = 0;; block++) {
        char name[PATH_MAX], dataset_name[PATH_MAX];
        struct h5_selection virtual_selection = mapping->virtual_selection;
        bool is_numbered = expand_name(mapping->file, block, name);
        is_numbered |= expand_name(mapping->dataset, block, dataset_name);
        if (is_numbered) {
            virtual_selection.axes[unlimited_axis].start += block * blocks.stride;
            virtual_selection.axes[unlimited_axis].count = 1;
            if (block >= SCAN_MAX_FRAMES || virtual_selection.axes[unlimited_axis].start >=
                                                resolver->virtual->shape[unlimited_axis])
                return true;
        }
        const struct frame_list *list = open_source(resolver, name, dataset_name, error);
        if (!list)
            return false;
        if (!apply_mapping(resolver, &virtual_selection, &mapping->source_selection, list, error))
            return fail_with_context(error, "its virtual source %s::%s", name, dataset_name);
        if (!is_numbered)
            return true;
    }
}

static bool check_descriptor_limit(const struct resolver *resolver, struct error *error)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
        resolver->opened_count + RESERVED_DESCRIPTOR_COUNT > limit.rlim_cur)
        return fail(
            error, STATUS_INVALID,
            "HDF5 must keep its %zu virtual sources open, which the limit of %zu open files "
            "does not allow; raise it with ulimit -n",
            resolver->opened_count, (size_t)limit.rlim_cur);
    return true;
}

/* Gaps that all frames share are dead pixels, such as those between modules. Of an irregular
 * mapping only the bounds are known, so its gaps are left to the search for blank frames. */
static void mark_covered_frames(const struct resolver *resolver)
{
    size_t max_pixel_count = 1;
    for (size_t i = 0; !resolver->is_irregular && i < resolver->frame_count; i++)
        max_pixel_count = size_max(max_pixel_count, resolver->covered_pixel_counts[i]);
    for (size_t i = 0; i < resolver->frame_count; i++)
        resolver->frames[i] = (struct frame){
            resolver->covered_pixel_counts[i] >= max_pixel_count ? resolver->virtual : nullptr, i,
            0, 0};
}

static bool choose_reader(struct resolver *resolver, struct dataset *dataset, struct error *error)
{
    if (resolver->needs_assembly)
        mark_covered_frames(resolver);
    if (resolver->needs_library)
        return check_descriptor_limit(resolver, error);
    if (resolver->needs_assembly) {
        tile_index_set_chunk_shape(resolver->tiles, dataset);
        dataset->tiles = resolver->tiles;
        resolver->tiles = nullptr;
    }
    return h5_array_build_index(dataset->array, error);
}

bool virtual_dataset_resolve(struct dataset_index *dataset_index, struct dataset *dataset,
                             size_t depth, struct frame_list *list, struct error *error)
{
    const size_t count = dataset->shape[dataset_get_frame_axis(dataset)];
    if (depth >= MAX_DEPTH)
        return fail(error, STATUS_INVALID, "virtual datasets are nested more than %d deep",
                    MAX_DEPTH);
    struct resolver *resolver = count ? allocate_array(1, sizeof *resolver, error) : nullptr;
    if (!resolver)
        return count == 0;
    resolver->dataset_index = dataset_index;
    resolver->virtual = dataset;
    resolver->depth = depth;
    resolver->frame_count = count;
    resolver->frames = list->frames + list->count - count;
    resolver->covered_pixel_counts = allocate_array(count, sizeof(size_t), error);
    resolver->tiles = tile_index_create(dataset_index, count, error);
    const bool ok = resolver->covered_pixel_counts && resolver->tiles &&
                    h5_array_for_each_mapping(dataset->array, visit_mapping, resolver, error) &&
                    choose_reader(resolver, dataset, error);
    text_append(list->storage, sizeof list->storage, "%s, %zu source%s: %s",
                resolver->needs_library ? ", read through HDF5"
                : dataset->tiles        ? ", tiled"
                                        : "",
                resolver->opened_count, resolver->opened_count == 1 ? "" : "s", resolver->storage);
    tdestroy(resolver->opened_tree, destroy_opened_source);
    tile_index_destroy(resolver->tiles);
    free(resolver->covered_pixel_counts);
    free(resolver);
    return ok;
}
