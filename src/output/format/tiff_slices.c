/* A directory with one TIFF file for each slice. */
#include "output/format/output_format.h"

#include "comm/comm.h"
#include "image/tiff_write.h"
#include "output/format/storage.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define METADATA_NAME "tomolith.h5"

constexpr int MIN_DIGIT_COUNT = 5;

struct slices_writer {
    const struct output_target *target;
    struct tiff_image_format form;
    int directory_descriptor; /* keeps slices out of another job's partial output at this path */
};

static bool is_selected(const struct job_output *options)
{
    return options->format == FORMAT_TIFF;
}

static bool is_own_file(const char *name)
{
    return storage_is_numbered_name(name, "slice_", ".tif") || strcmp(name, METADATA_NAME) == 0;
}

/* All numbers have as many digits as the last, so that the names sort. */
static bool get_slice_path(const char *path, const struct output_shape *shape, size_t slice,
                           char slice_path[PATH_MAX], struct error *error)
{
    const int digit_count = snprintf(nullptr, 0, "%0*zu", MIN_DIGIT_COUNT,
                                     shape->first_slice_number + shape->slice_count - 1);
    return path_format(slice_path, error, "%s/slice_%0*zu.tif", path, digit_count,
                       shape->first_slice_number + slice);
}

static bool prepare_directory(struct output_target *target, size_t, struct error *error)
{
    char metadata_path[PATH_MAX];
    if (!directory_create(target->path, error) ||
        !output_format_get_metadata_path(target->shape.format, target->path, metadata_path, error))
        return false;
    struct h5_writer *writer = h5_writer_create(metadata_path, error);
    return writer && h5_writer_finish(writer, error);
}

static bool open_directory(const struct output_target *target, void **state, struct error *error)
{
    struct slices_writer *writer = *state = allocate_array(1, sizeof *writer, error);
    if (!writer)
        return false;
    const struct output_shape *shape = &target->shape;
    const struct calibration calibration = output_shape_get_calibration(shape);
    writer->target = target;
    writer->form =
        (struct tiff_image_format){.row_count = shape->row_count,
                                   .column_count = shape->column_count,
                                   .sample_bytes = voxel_type_get_bytes(shape->type),
                                   .pixel_size = output_get_voxel_size(target->plan.params),
                                   .scaling = calibration.scaling,
                                   .offset = calibration.offset,
                                   .value_unit = output_get_value_unit(target->plan.params)};
    writer->directory_descriptor = open(target->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return writer->directory_descriptor >= 0 ||
           fail_errno(error, STATUS_FAILED, "cannot open %s", target->path);
}

static bool write_slice(void *state, size_t slice, const void *voxels,
                        struct slice_checksum *checksum, struct error *error)
{
    const struct slices_writer *writer = state;
    char path[PATH_MAX];
    if (!get_slice_path(writer->target->path, &writer->target->shape, slice, path, error))
        return false;
    const int descriptor = openat(writer->directory_descriptor, path_get_basename(path),
                                  O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return fail_errno(error, STATUS_FAILED, "cannot create %s", path);
    bool ok = tiff_write(descriptor, path, &writer->form, voxels, error);
    checksum->offset = tiff_get_data_offset(&writer->form);
    checksum->min_file_bytes = (uint64_t)lseek(descriptor, 0, SEEK_END); /* the tags come last */
    storage_start_writeback(descriptor, 0, 0);
    if (close(descriptor) != 0 && ok)
        ok = fail_errno(error, STATUS_FAILED, "cannot write %s", path);
    return ok;
}

static bool sync_files(void *state, struct range slices, struct error *error)
{
    const struct output_target *target = ((const struct slices_writer *)state)->target;
    const struct partition *partition = &output_shape_get_last_segment(&target->shape)->partition;
    char path[PATH_MAX];
    for (size_t slice = slices.first; slice < slices.end; slice++)
        if (partition_get_rank(partition, slice) == comm_get_rank(target->context->comm) &&
            !(get_slice_path(target->path, &target->shape, slice, path, error) &&
              file_sync(path, error)))
            return false;
    return file_sync(target->path, error);
}

static bool close_directory(void *state, struct error *)
{
    struct slices_writer *writer = state;
    if (writer->directory_descriptor >= 0)
        close(writer->directory_descriptor);
    free(writer);
    return true;
}

static bool check_files(const char *path, const struct output_shape *shape, size_t slice_count,
                        struct error *error)
{
    char slice_path[PATH_MAX];
    for (size_t slice = 0; slice < slice_count; slice++)
        if (!get_slice_path(path, shape, slice, slice_path, error) ||
            !storage_check_size(slice_path, output_shape_get_slice_bytes(shape), error))
            return false;
    return true;
}

const struct output_format TIFF_SLICES_FORMAT = {.name = "tiff",
                                                 .is_selected = is_selected,
                                                 .metadata_name = METADATA_NAME,
                                                 .is_own_file = is_own_file,
                                                 .prepare = prepare_directory,
                                                 .open = open_directory,
                                                 .write_slice = write_slice,
                                                 .sync = sync_files,
                                                 .close = close_directory,
                                                 .get_slice_path = get_slice_path,
                                                 .check_files = check_files};
