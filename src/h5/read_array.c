#include "h5/read_array.h"

#include "base/sizes.h"
#include "base/text.h"
#include "h5/driver.h"
#include "h5/library.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

constexpr int MAX_EAGER_CHUNK_COUNT = 16384;
constexpr int MAX_UNCHECKED_CHUNK_COUNT = 1 << 20;

struct h5_chunk_entry {
    struct h5_chunk chunk;
    atomic_bool is_located;
};

/* For H5Tclose. */
static hid_t create_standard_type(struct dtype dtype)
{
    const bool is_float = dtype.class == DTYPE_FLOAT;
    const hid_t type = H5Tcopy(!is_float          ? H5T_STD_U64LE
                               : dtype.bytes == 8 ? H5T_IEEE_F64LE
                                                  : H5T_IEEE_F32LE);
    if (is_float && dtype.bytes == 2) {
        H5Tset_fields(type, 15, 10, 5, 0, 10);
        H5Tset_ebias(type, 15);
    }
    H5Tset_size(type, dtype.bytes);
    if (dtype.class == DTYPE_SIGNED)
        H5Tset_sign(type, H5T_SGN_2);
    H5Tset_order(type, dtype.big_endian ? H5T_ORDER_BE : H5T_ORDER_LE);
    return type;
}

static const char *get_class_name(H5T_class_t class)
{
    static const char *const names[] = {[H5T_INTEGER] = "integer",
                                        [H5T_FLOAT] = "float",
                                        [H5T_TIME] = "time",
                                        [H5T_STRING] = "string",
                                        [H5T_BITFIELD] = "bit field",
                                        [H5T_OPAQUE] = "opaque",
                                        [H5T_COMPOUND] = "compound or complex",
                                        [H5T_REFERENCE] = "reference",
                                        [H5T_ENUM] = "enumerated or boolean",
                                        [H5T_VLEN] = "variable-length",
                                        [H5T_ARRAY] = "array"};
    return (size_t)class < COUNT_OF(names) ? names[class] : "unknown";
}

/* `is_standard` is false for types such as 12 bits within 16, which the library must convert. */
static bool describe_dtype(struct h5_array *array, hid_t creation, bool *is_standard,
                           struct error *error)
{
    const hid_t type = H5Dget_type(array->dataset);
    const H5T_class_t class = H5Tget_class(type);
    struct dtype *dtype = &array->dtype;
    dtype->bytes = H5Tget_size(type);
    dtype->big_endian = dtype->bytes > 1 && H5Tget_order(type) == H5T_ORDER_BE;
    dtype->class = class == H5T_FLOAT               ? DTYPE_FLOAT
                   : H5Tget_sign(type) == H5T_SGN_2 ? DTYPE_SIGNED
                                                    : DTYPE_UNSIGNED;
    const bool ok = (class == H5T_INTEGER || class == H5T_FLOAT) && dtype_is_supported(*dtype);
    if (ok) {
        const hid_t standard_type = create_standard_type(*dtype);
        *is_standard =
            dtype->bytes == 1 ? H5Tget_precision(type) == 8 : H5Tequal(type, standard_type) > 0;
        H5Pget_fill_value(creation, standard_type, array->fill);
        H5Tclose(standard_type);
    }
    H5Tclose(type);
    return ok ||
           fail(error, STATUS_INVALID,
                "its pixels are not integers or floats of 8 to 64 bits, but of a %zu-bit %s type",
                8 * dtype->bytes, get_class_name(class));
}

static void extend_to_three_axes(const hsize_t *lengths, size_t rank, size_t shape[3])
{
    shape[0] = 1;
    for (size_t axis = 0; axis < rank; axis++)
        shape[3 - rank + axis] = lengths[axis];
}

static bool describe_shape(struct h5_array *array, hid_t creation, struct error *error)
{
    hsize_t lengths[H5S_MAX_RANK];
    const hid_t space = H5Dget_space(array->dataset);
    const int rank = H5Sget_simple_extent_dims(space, lengths, nullptr);
    H5Sclose(space);
    if (rank != 2 && rank != 3)
        return fail(error, STATUS_INVALID, "it has %d dimensions, and frames need 2 or 3", rank);
    array->rank = (size_t)rank;
    extend_to_three_axes(lengths, array->rank, array->shape);
    if (H5Pget_layout(creation) == H5D_CHUNKED)
        H5Pget_chunk(creation, rank, lengths);
    extend_to_three_axes(lengths, array->rank, array->chunk);
    return true;
}

/* `has_own_decoders` is false if some filter is left to the library. */
static bool describe_filters(struct h5_array *array, hid_t creation, bool *has_own_decoders,
                             struct error *error)
{
    const int count = H5Pget_nfilters(creation);
    *has_own_decoders = true;
    if (count > H5_MAX_FILTERS)
        return fail(error, STATUS_INVALID, "it has more than %d filters", H5_MAX_FILTERS);
    for (int i = 0; i < count; i++) {
        struct h5_filter *filter = &array->filters.stages[array->filters.count++];
        size_t value_count = COUNT_OF(filter->values);
        unsigned flags;
        filter->id = H5Pget_filter2(creation, (unsigned)i, &flags, &value_count, filter->values,
                                    sizeof filter->name, filter->name, nullptr);
        filter->name[strcspn(filter->name, ";")] = '\0';
        if (h5_filter_identify(filter))
            continue;
        *has_own_decoders = false;
        if (H5Zfilter_avail(filter->id) <= 0)
            return fail(error, STATUS_INVALID,
                        "it needs HDF5 filter %d (%s), which is not available; put its plugin on "
                        "HDF5_PLUGIN_PATH, or convert the file with h5repack",
                        filter->id, *filter->name ? filter->name : "unnamed");
    }
    return true;
}

static void describe_storage(struct h5_array *array, hid_t creation, bool is_directly_readable)
{
    const H5D_layout_t layout = H5Pget_layout(creation);
    unsigned options = 0;
    array->storage = H5_STORAGE_OPAQUE;
    if (layout == H5D_VIRTUAL) {
        array->storage = H5_STORAGE_VIRTUAL;
    } else if (layout == H5D_CHUNKED) {
        H5Pget_chunk_opts(creation, &options);
        if (is_directly_readable && !(options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS))
            array->storage = H5_STORAGE_CHUNKED;
    } else if (layout == H5D_CONTIGUOUS && is_directly_readable &&
               H5Pget_external_count(creation) == 0) {
        array->storage = H5_STORAGE_CONTIGUOUS;
        array->is_unwritten = H5Dget_storage_size(array->dataset) == 0;
        array->offset = H5Dget_offset(array->dataset);
    }
}

/* HDF5 2 allows larger chunks than struct h5_chunk can hold. */
static bool check_chunk_size(const struct h5_array *array, hid_t creation, struct error *error)
{
    const size_t *chunk = array->chunk;
    const size_t bytes = size_multiply(size_multiply(chunk[0], chunk[1]),
                                       size_multiply(chunk[2], array->dtype.bytes));
    return H5Pget_layout(creation) != H5D_CHUNKED || bytes <= UINT32_MAX ||
           fail(error, STATUS_INVALID, "its chunks hold %s each, and must be under 4 GiB",
                format_bytes(bytes).text);
}

static bool describe_array(struct h5_array *array, const char *file, struct error *error)
{
    bool is_standard = false, has_own_decoders = false;
    const hid_t creation = H5Dget_create_plist(array->dataset);
    array->file = text_copy(file, error);
    const bool ok = array->file && describe_shape(array, creation, error) &&
                    describe_dtype(array, creation, &is_standard, error) &&
                    check_chunk_size(array, creation, error) &&
                    describe_filters(array, creation, &has_own_decoders, error);
    if (ok)
        describe_storage(array, creation, is_standard && has_own_decoders);
    H5Pclose(creation);
    return ok;
}

struct h5_array *h5_array_open(const struct h5_input *input, const char *path, struct error *error)
{
    char file[PATH_MAX];
    struct h5_array *array = allocate_array(1, sizeof *array, error);
    if (!array)
        return nullptr;
    h5_lock();
    array->dataset = h5_input_open_dataset(input, path, file, error);
    const bool ok = array->dataset > 0 && (describe_array(array, file, error) ||
                                           fail_with_context(error, "%s::%s", input->path, path));
    h5_unlock();
    if (ok)
        return array;
    h5_array_close(array);
    return nullptr;
}

static void close_dataset(struct h5_array *array)
{
    h5_lock();
    if (array->dataset > 0)
        H5Dclose(array->dataset);
    array->dataset = 0;
    h5_unlock();
}

void h5_array_close(struct h5_array *array)
{
    if (!array)
        return;
    close_dataset(array);
    for (size_t i = 0; array->block_indices && i < array->chunk_count; i++)
        free(array->block_indices[i]);
    free((void *)array->block_indices);
    free(array->chunks);
    free(array->file);
    free(array);
}

static size_t count_chunks(const struct h5_array *array, size_t axis)
{
    return divide_up(array->shape[axis], array->chunk[axis]);
}

static struct h5_chunk locate_chunk(struct h5_array *array, size_t chunk_index)
{
    struct h5_chunk_entry *entry = &array->chunks[chunk_index];
    if (entry->is_located)
        return entry->chunk;
    hsize_t corner[3];
    for (size_t axis = 3; axis-- > 0; chunk_index /= count_chunks(array, axis))
        corner[axis] = chunk_index % count_chunks(array, axis) * array->chunk[axis];
    h5_lock();
    if (!entry->is_located)
        h5_driver_locate_chunk(array->dataset, corner + 3 - array->rank, &entry->chunk);
    entry->is_located = true;
    h5_unlock();
    return entry->chunk;
}

bool h5_array_build_index(struct h5_array *array, struct error *error)
{
    if (array->storage == H5_STORAGE_CHUNKED) {
        struct stat status;
        const size_t count = size_multiply(
            count_chunks(array, 0), size_multiply(count_chunks(array, 1), count_chunks(array, 2)));
        if (count > MAX_UNCHECKED_CHUNK_COUNT && stat(array->file, &status) == 0 &&
            count > (size_t)status.st_size / sizeof(haddr_t))
            return fail(error, STATUS_INVALID,
                        "it declares %zu chunks, more than a file of %s holds", count,
                        format_bytes((size_t)status.st_size).text);
        array->chunks = allocate_array(count, sizeof *array->chunks, error);
        array->chunk_count = count;
        const bool can_seek = h5_filters_can_seek(&array->filters);
        if (can_seek)
            array->block_indices = allocate_array(count, sizeof(h5_block_index_slot), error);
        if (!array->chunks || (can_seek && !array->block_indices))
            return false;
        if (count > MAX_EAGER_CHUNK_COUNT)
            return true;
        for (size_t chunk_index = 0; chunk_index < count; chunk_index++)
            locate_chunk(array, chunk_index);
    }
    close_dataset(array);
    return true;
}

static size_t get_chunk_index(const struct h5_array *array, const size_t element[3])
{
    size_t chunk_index = 0;
    for (size_t axis = 0; axis < 3; axis++)
        chunk_index = chunk_index * count_chunks(array, axis) + element[axis] / array->chunk[axis];
    return chunk_index;
}

struct h5_chunk h5_array_get_chunk(struct h5_array *array, const size_t element[3])
{
    return locate_chunk(array, get_chunk_index(array, element));
}

h5_block_index_slot *h5_array_get_block_index(const struct h5_array *array, const size_t element[3])
{
    return &array->block_indices[get_chunk_index(array, element)];
}

bool h5_array_read(const struct h5_array *array, const size_t corner[3], const size_t shape[3],
                   void *destination, struct error *error)
{
    const hsize_t start[] = {corner[0], corner[1], corner[2]};
    const hsize_t count[] = {shape[0], shape[1], shape[2]};
    const size_t first_axis = 3 - array->rank;
    h5_lock();
    const hid_t type = create_standard_type(array->dtype),
                file_space = H5Dget_space(array->dataset);
    const hid_t memory_space = H5Screate_simple((int)array->rank, count + first_axis, nullptr);
    const bool ok =
        (H5Sselect_hyperslab(file_space, H5S_SELECT_SET, start + first_axis, nullptr,
                             count + first_axis, nullptr) >= 0 &&
         H5Dread(array->dataset, type, memory_space, file_space, H5P_DEFAULT, destination) >= 0) ||
        h5_fail(error, STATUS_INVALID, "cannot read it");
    H5Sclose(memory_space);
    H5Sclose(file_space);
    H5Tclose(type);
    h5_unlock();
    return ok;
}

bool h5_convert_pixels(struct dtype source, struct dtype destination, void *buffer, size_t count,
                       struct error *error)
{
    if (dtype_equals(source, destination))
        return true;
    h5_lock();
    const hid_t source_type = create_standard_type(source),
                destination_type = create_standard_type(destination);
    const bool ok =
        H5Tconvert(source_type, destination_type, count, buffer, nullptr, H5P_DEFAULT) >= 0 ||
        h5_fail(error, STATUS_INVALID, "cannot convert the pixels of a virtual source");
    H5Tclose(source_type);
    H5Tclose(destination_type);
    h5_unlock();
    return ok;
}
