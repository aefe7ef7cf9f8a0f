#include "h5/write.h"

#include "base/text.h"
#include "h5/driver.h"
#include "h5/library.h"

#include <hdf5.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

constexpr int NAME_BYTES = 1024;

/* Large stacks start on a boundary of pages and of the usual Lustre stripe. */
constexpr size_t ALIGNMENT_THRESHOLD_BYTES = 4 * MEBIBYTE;
constexpr size_t ALIGNMENT = MEBIBYTE;

struct h5_writer {
    const char *path;
    hid_t file, link_properties, text_type;
    bool has_failed;
    struct error error;
};

/* Passes a call's result through, and keeps the first failure. */
static hid_t check_result(struct h5_writer *writer, hid_t result)
{
    struct error ignored;
    if (!h5_check_written(result >= 0, writer->path,
                          writer->has_failed ? &ignored : &writer->error))
        writer->has_failed = true;
    return result;
}

static struct h5_writer *open_writer(const char *path, bool is_new, struct error *error)
{
    struct h5_writer *writer = allocate_array(1, sizeof *writer, error);
    if (!writer)
        return nullptr;
    writer->path = path;
    h5_lock();
    const hid_t access = H5Pcopy(h5_driver_access());
    H5Pset_alignment(access, ALIGNMENT_THRESHOLD_BYTES, ALIGNMENT);
    H5Pset_libver_bounds(access, H5F_LIBVER_EARLIEST, H5F_LIBVER_V110);
    writer->file = is_new ? H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, access)
                          : H5Fopen(path, H5F_ACC_RDWR, access);
    if (check_result(writer, writer->file) < 0) {
        *error = writer->error;
        free(writer);
        writer = nullptr;
    } else {
        writer->link_properties = H5Pcreate(H5P_LINK_CREATE);
        H5Pset_create_intermediate_group(writer->link_properties, 1);
        writer->text_type = H5Tcopy(H5T_C_S1);
        H5Tset_size(writer->text_type, H5T_VARIABLE);
        H5Tset_cset(writer->text_type, H5T_CSET_UTF8);
    }
    H5Pclose(access);
    h5_unlock();
    return writer;
}

struct h5_writer *h5_writer_create(const char *path, struct error *error)
{
    return open_writer(path, true, error);
}

struct h5_writer *h5_writer_reopen(const char *path, struct error *error)
{
    return open_writer(path, false, error);
}

bool h5_writer_finish(struct h5_writer *writer, struct error *error)
{
    h5_lock();
    H5Tclose(writer->text_type);
    H5Pclose(writer->link_properties);
    check_result(writer, H5Fclose(writer->file));
    h5_unlock();
    const bool ok = !writer->has_failed;
    if (!ok)
        *error = writer->error;
    free(writer);
    return ok;
}

/* Negative after a failure. */
static hid_t create_dataset(struct h5_writer *writer, const char *name, hid_t type, hid_t space,
                            hid_t properties)
{
    if (writer->has_failed)
        return H5I_INVALID_HID;
    return check_result(writer, H5Dcreate2(writer->file, name, type, space, writer->link_properties,
                                           properties, H5P_DEFAULT));
}

static void put_dataset(struct h5_writer *writer, const char *name, hid_t type, hid_t space,
                        const void *values)
{
    const hid_t dataset = create_dataset(writer, name, type, space, H5P_DEFAULT);
    if (dataset < 0)
        return;
    check_result(writer, H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
    check_result(writer, H5Dclose(dataset));
}

static void put_attribute(struct h5_writer *writer, const char *name, hid_t type, hid_t space,
                          const void *values)
{
    const char *separator = strchr(name, '@');
    char owner_name[NAME_BYTES];
    text_format(owner_name, sizeof owner_name, "%.*s", (int)(separator - name), name);
    const hid_t owner = check_result(writer, H5Oopen(writer->file, owner_name, H5P_DEFAULT));
    if (owner < 0)
        return;
    const hid_t attribute = check_result(
        writer, H5Acreate2(owner, separator + 1, type, space, H5P_DEFAULT, H5P_DEFAULT));
    if (attribute >= 0) {
        check_result(writer, H5Awrite(attribute, type, values));
        H5Aclose(attribute);
    }
    H5Oclose(owner);
}

enum value_kind { VALUE_TEXT, VALUE_NUMBER, VALUE_INTEGER };

/* A scalar if `count` is nullptr. */
static void put_values(struct h5_writer *writer, const char *name, enum value_kind kind,
                       const void *values, const hsize_t *count)
{
    if (writer->has_failed)
        return;
    h5_lock();
    const hid_t types[] = {writer->text_type, H5T_NATIVE_DOUBLE, H5T_NATIVE_INT64};
    const hid_t space = count ? H5Screate_simple(1, count, nullptr) : H5Screate(H5S_SCALAR);
    if (strchr(name, '@'))
        put_attribute(writer, name, types[kind], space, values);
    else
        put_dataset(writer, name, types[kind], space, values);
    H5Sclose(space);
    h5_unlock();
}

void h5_put_text(struct h5_writer *writer, const char *name, const char *text)
{
    put_values(writer, name, VALUE_TEXT, (const void *)&text, nullptr);
}

void h5_put_texts(struct h5_writer *writer, const char *name, const char *const *texts,
                  size_t count)
{
    put_values(writer, name, VALUE_TEXT, (const void *)texts, &(hsize_t){count});
}

void h5_put_number(struct h5_writer *writer, const char *name, double value)
{
    put_values(writer, name, VALUE_NUMBER, &value, nullptr);
}

void h5_put_numbers(struct h5_writer *writer, const char *name, const double *values, size_t count)
{
    put_values(writer, name, VALUE_NUMBER, values, &(hsize_t){count});
}

void h5_put_integer(struct h5_writer *writer, const char *name, int64_t value)
{
    put_values(writer, name, VALUE_INTEGER, &value, nullptr);
}

void h5_put_integers(struct h5_writer *writer, const char *name, const int64_t *values,
                     size_t count)
{
    put_values(writer, name, VALUE_INTEGER, values, &(hsize_t){count});
}

void h5_put_group(struct h5_writer *writer, const char *name, const char *nexus_class)
{
    h5_lock();
    if (!writer->has_failed && H5Lexists(writer->file, name, H5P_DEFAULT) <= 0)
        H5Gclose(check_result(writer, H5Gcreate2(writer->file, name, writer->link_properties,
                                                 H5P_DEFAULT, H5P_DEFAULT)));
    h5_unlock();
    char attribute[NAME_BYTES];
    text_format(attribute, sizeof attribute, "%s@NX_class", name);
    h5_put_text(writer, attribute, nexus_class);
}

void h5_put_link(struct h5_writer *writer, const char *name, const char *target)
{
    h5_lock();
    check_result(writer, H5Lcreate_hard(writer->file, target, writer->file, name,
                                        writer->link_properties, H5P_DEFAULT));
    h5_unlock();
}

static hid_t create_stack_space(const struct h5_stack *stack, size_t image_count)
{
    return H5Screate_simple(3, (hsize_t[]){image_count, stack->row_count, stack->column_count},
                            nullptr);
}

static hid_t create_stack(struct h5_writer *writer, const char *name, const struct h5_stack *stack,
                          hid_t properties)
{
    const hid_t types[] = {H5T_NATIVE_FLOAT, H5T_NATIVE_UINT16, H5T_NATIVE_UINT8};
    const hid_t space = create_stack_space(stack, stack->image_count);
    const hid_t dataset = create_dataset(writer, name, types[stack->element], space, properties);
    H5Sclose(space);
    return dataset;
}

size_t h5_reserve_stack(struct h5_writer *writer, const char *name, const struct h5_stack *stack)
{
    size_t offset = 0;
    h5_lock();
    const hid_t properties = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_alloc_time(properties, H5D_ALLOC_TIME_EARLY);
    H5Pset_fill_time(properties, H5D_FILL_TIME_NEVER);
    const hid_t dataset = create_stack(writer, name, stack, properties);
    if (dataset >= 0) {
        offset = H5Dget_offset(dataset);
        check_result(writer, H5Dclose(dataset));
    }
    H5Pclose(properties);
    h5_unlock();
    return offset;
}

static hid_t select_images(const struct h5_stack *stack, size_t image_count, size_t first,
                           size_t stride, size_t count)
{
    const hid_t space = create_stack_space(stack, image_count);
    H5Sselect_hyperslab(space, H5S_SELECT_SET, (hsize_t[]){first, 0, 0}, (hsize_t[]){stride, 1, 1},
                        (hsize_t[]){count, 1, 1},
                        (hsize_t[]){1, stack->row_count, stack->column_count});
    return space;
}

/* HDF5 interprets a source's file name as a pattern. */
static void escape_percent_signs(const char *name, char pattern[2 * PATH_MAX])
{
    size_t length = 0;
    for (size_t i = 0; name[i] && i + 1 < PATH_MAX; i++) {
        if (name[i] == '%')
            pattern[length++] = '%';
        pattern[length++] = name[i];
    }
    pattern[length] = '\0';
}

static void add_mapping(struct h5_writer *writer, hid_t properties, const struct h5_stack *stack,
                        const struct h5_virtual_mapping *mapping)
{
    char file[2 * PATH_MAX];
    escape_percent_signs(mapping->file, file);
    const hid_t virtual_selection =
        select_images(stack, stack->image_count, mapping->first, mapping->stride, mapping->count);
    const hid_t source_selection =
        select_images(stack, mapping->source_image_count, mapping->source_first,
                      mapping->source_stride, mapping->count);
    check_result(writer, H5Pset_virtual(properties, virtual_selection, file, mapping->dataset,
                                        source_selection));
    H5Sclose(source_selection);
    H5Sclose(virtual_selection);
}

void h5_put_virtual_stack(struct h5_writer *writer, const char *name, const struct h5_stack *stack,
                          size_t mapping_count, h5_mapping_callback *get_mapping, void *user_data)
{
    h5_lock();
    const hid_t properties = H5Pcreate(H5P_DATASET_CREATE);
    if (stack->element == H5_ELEMENT_FLOAT32)
        H5Pset_fill_value(properties, H5T_NATIVE_FLOAT, &(float){NAN});
    for (size_t i = 0; i < mapping_count && !writer->has_failed; i++) {
        struct h5_virtual_mapping mapping = {};
        get_mapping(user_data, i, &mapping);
        if (mapping.count > 0)
            add_mapping(writer, properties, stack, &mapping);
    }
    const hid_t dataset = create_stack(writer, name, stack, properties);
    if (dataset >= 0)
        check_result(writer, H5Dclose(dataset));
    H5Pclose(properties);
    h5_unlock();
}
