#include "h5/read_virtual.h"

#include "h5/library.h"

#include <hdf5.h>

static bool describe_hyperslab(hid_t space, struct h5_selection *selection)
{
    hsize_t start[3], stride[3], count[3], block[3];
    const int rank = H5Sget_simple_extent_ndims(space);
    if (rank < 2 || rank > 3)
        return false;
    const bool is_regular = H5Sis_regular_hyperslab(space) > 0;
    if (is_regular ? H5Sget_regular_hyperslab(space, start, stride, count, block) < 0
                   : H5Sget_select_bounds(space, start, block) < 0)
        return false;
    selection->axes[0] = (struct h5_blocks){0, 1, 1, 1};
    for (int axis = 0; axis < rank; axis++)
        selection->axes[3 - rank + axis] =
            is_regular ? (struct h5_blocks){start[axis], stride[axis], count[axis], block[axis]}
                       : (struct h5_blocks){start[axis], 1, 1, block[axis] - start[axis] + 1};
    selection->irregular_point_count = is_regular ? 0 : (size_t)H5Sget_select_npoints(space);
    return true;
}

/* Closes the space. */
static bool describe_selection(hid_t space, struct h5_selection *selection)
{
    const H5S_sel_type type = H5Sget_select_type(space);
    *selection = (struct h5_selection){};
    for (size_t axis = 0; axis < 3; axis++)
        selection->axes[axis] = (struct h5_blocks){0, 1, 1, SIZE_MAX};
    const bool ok =
        type == H5S_SEL_ALL || (type == H5S_SEL_HYPERSLABS && describe_hyperslab(space, selection));
    H5Sclose(space);
    return ok;
}

static bool is_mapping_empty(hid_t creation, size_t index)
{
    const hid_t space = H5Pget_virtual_vspace(creation, index);
    const bool is_empty = H5Sget_select_type(space) == H5S_SEL_NONE;
    H5Sclose(space);
    return is_empty;
}

static bool describe_mapping(hid_t creation, size_t index, struct h5_mapping *mapping,
                             struct error *error)
{
    mapping->file[PATH_MAX - 1] = mapping->dataset[PATH_MAX - 1] = '\0';
    return (H5Pget_virtual_filename(creation, index, mapping->file, PATH_MAX - 1) >= 0 &&
            H5Pget_virtual_dsetname(creation, index, mapping->dataset, PATH_MAX - 1) >= 0 &&
            describe_selection(H5Pget_virtual_vspace(creation, index),
                               &mapping->virtual_selection) &&
            describe_selection(H5Pget_virtual_srcspace(creation, index),
                               &mapping->source_selection)) ||
           fail(error, STATUS_INVALID, "its virtual source %zu is not a box of 2 or 3 dimensions",
                index);
}

bool h5_array_for_each_mapping(const struct h5_array *array,
                               bool (*visit)(void *user_data, const struct h5_mapping *mapping,
                                             struct error *error),
                               void *user_data, struct error *error)
{
    size_t count = 0;
    h5_lock();
    const hid_t creation = H5Dget_create_plist(array->dataset);
    bool ok = H5Pget_virtual_count(creation, &count) >= 0 ||
              h5_fail(error, STATUS_INVALID, "cannot list its virtual sources");
    for (size_t i = 0; ok && i < count; i++) {
        struct h5_mapping mapping;
        ok = is_mapping_empty(creation, i) ||
             (describe_mapping(creation, i, &mapping, error) && visit(user_data, &mapping, error));
    }
    H5Pclose(creation);
    h5_unlock();
    return ok;
}
