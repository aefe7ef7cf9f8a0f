#include "h5/write_collective.h"

#include "comm/comm_mpi.h"
#include "h5/driver.h"
#include "h5/library.h"

#include <hdf5.h>
#include <stdlib.h>

/* MPI counts bytes in an int. */
constexpr size_t MAX_TRANSFER_BYTES = GIBIBYTE;

struct h5_collective {
    const struct comm *comm;
    const char *path;
    hid_t file, dataset, type, transfer;
    size_t row_count, column_count, row_bytes;
};

static bool check_deferred_failure(const struct h5_collective *stack, struct error *error)
{
    const struct comm *comm = stack->comm;
    return !(comm && comm->take_write_failure && comm->take_write_failure()) ||
           fail(error, STATUS_FAILED, "cannot write %s: MPI-IO failed", stack->path);
}

static bool open_dataset(struct h5_collective *stack, const char *dataset_name, struct error *error)
{
    stack->dataset = H5Dopen2(stack->file, dataset_name, H5P_DEFAULT);
    if (stack->dataset < 0)
        return h5_fail(error, STATUS_FAILED, "cannot open %s in %s", dataset_name, stack->path);
    hsize_t shape[H5S_MAX_RANK] = {};
    const hid_t space = H5Dget_space(stack->dataset);
    H5Sget_simple_extent_dims(space, shape, nullptr);
    H5Sclose(space);
    stack->type = H5Dget_type(stack->dataset);
    stack->row_count = shape[1];
    stack->column_count = shape[2];
    stack->row_bytes = stack->column_count * H5Tget_size(stack->type);
    return true;
}

struct h5_collective *h5_collective_open(const struct comm *comm, const char *path,
                                         const char *dataset_name, struct error *error)
{
    struct h5_collective *stack = allocate_array(1, sizeof *stack, error);
    if (!stack)
        return nullptr;
    h5_lock();
    *stack =
        (struct h5_collective){.comm = comm, .path = path, .transfer = H5Pcreate(H5P_DATASET_XFER)};
    const hid_t access = H5Pcopy(h5_driver_access());
    if (comm_get_size(comm) > 1) {
        H5Pset_fapl_mpio(access, comm->handle, MPI_INFO_NULL);
        H5Pset_dxpl_mpio(stack->transfer, H5FD_MPIO_COLLECTIVE);
    }
    stack->file = H5Fopen(path, H5F_ACC_RDWR, access);
    const bool ok = (stack->file >= 0 || h5_fail(error, STATUS_FAILED, "cannot open %s", path)) &&
                    open_dataset(stack, dataset_name, error);
    H5Pclose(access);
    h5_unlock();
    if (ok)
        return stack;
    struct error ignored;
    h5_collective_close(stack, &ignored);
    return nullptr;
}

static bool write_block(struct h5_collective *stack, struct range images, struct range rows,
                        const void *source, struct error *error)
{
    const bool is_idle = range_get_length(images) == 0;
    const hsize_t shape[] = {is_idle ? 1 : range_get_length(images), range_get_length(rows),
                             stack->column_count};
    const hid_t memory = H5Screate_simple(3, shape, nullptr), file = H5Dget_space(stack->dataset);
    if (is_idle) {
        H5Sselect_none(memory);
        H5Sselect_none(file);
    } else {
        H5Sselect_hyperslab(file, H5S_SELECT_SET, (hsize_t[]){images.first, rows.first, 0}, nullptr,
                            shape, nullptr);
    }
    const bool ok = h5_check_written(
        H5Dwrite(stack->dataset, stack->type, memory, file, stack->transfer, source) >= 0,
        stack->path, error);
    H5Sclose(file);
    H5Sclose(memory);
    return check_deferred_failure(stack, error) && ok;
}

bool h5_collective_write(struct h5_collective *stack, struct range images, size_t max_image_count,
                         const void *source, struct error *error)
{
    /* Each call takes complete images, or some rows of one. */
    const size_t rows_per_call = MAX_TRANSFER_BYTES / stack->row_bytes;
    const size_t images_per_call = size_max(rows_per_call / stack->row_count, 1);
    const size_t band_count = divide_up(stack->row_count, rows_per_call);
    const size_t call_count = divide_up(max_image_count, images_per_call) * band_count;
    bool ok = true;
    struct error ignored;
    h5_lock();
    /* A rank that has failed makes the remaining calls, or the others would deadlock. */
    for (size_t call = 0; call < call_count; call++) {
        const struct range block_images =
            range_get_part(images, images_per_call, call / band_count);
        const struct range rows =
            range_get_part((struct range){0, stack->row_count}, rows_per_call, call % band_count);
        const size_t first_row =
            (block_images.first - images.first) * stack->row_count + rows.first;
        const char *block = range_get_length(block_images) > 0
                                ? (const char *)source + first_row * stack->row_bytes
                                : "";
        ok = write_block(stack, block_images, rows, block, ok ? error : &ignored) && ok;
    }
    h5_unlock();
    return ok;
}

bool h5_collective_close(struct h5_collective *stack, struct error *error)
{
    if (!stack)
        return true;
    h5_lock();
    H5Pclose(stack->transfer);
    if (stack->dataset > 0) {
        H5Tclose(stack->type);
        H5Dclose(stack->dataset);
    }
    const bool ok =
        stack->file < 0 || h5_check_written(H5Fclose(stack->file) >= 0, stack->path, error);
    const bool is_complete = check_deferred_failure(stack, error);
    h5_unlock();
    free(stack);
    return ok && is_complete;
}
