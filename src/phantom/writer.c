#include "phantom/writer.h"

#include "base/file.h"
#include "base/thread_pool.h"
#include "h5/read.h"
#include "h5/write.h"
#include "phantom/detector.h"
#include "phantom/sample.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define INSTRUMENT "/measurement/instrument"

constexpr int FLAT_DARK_FRAME_COUNT = 10;
constexpr int TASK_BYTES = 1 << 20;
constexpr int TASKS_PER_BATCH = 512;

static const char *const STACK_NAMES[STACK_KINDS] = {
    [STACK_DARKS] = "/exchange/data_dark",
    [STACK_FLATS] = "/exchange/data_white",
    [STACK_PROJECTIONS] = "/exchange/data",
};

struct phantom_file {
    const struct context *context;
    const struct phantom *phantom;
    struct detector *detector;
    char path[PATH_MAX];
    int descriptor;
    size_t offsets[STACK_KINDS];
};

/* Lines are a stack's rows, counted through all its frames. */
struct line_batch {
    const struct phantom_file *file;
    enum stack_kind stack;
    struct range lines;
    size_t lines_per_task;
};

static size_t get_frame_count(const struct phantom *phantom, enum stack_kind stack)
{
    return stack == STACK_PROJECTIONS ? phantom->angle_count : FLAT_DARK_FRAME_COUNT;
}

static void put_quantity(struct h5_writer *writer, const char *name, double value, const char *unit)
{
    char attribute[256];
    snprintf(attribute, sizeof attribute, "%s@units", name);
    h5_put_number(writer, name, value);
    h5_put_text(writer, attribute, unit);
}

static void put_description(struct h5_writer *writer, const struct phantom *phantom)
{
    h5_put_text(writer, "/implements", "exchange:measurement");
    h5_put_text(writer, "/exchange/data@axes", "theta:y:x");
    h5_put_text(writer, "/exchange/theta@units", "degrees");
    h5_put_text(writer, "/measurement/sample/name", "tomolith phantom");
    put_quantity(writer, "/phantom/center", phantom->center, "pixel");
    put_quantity(writer, "/phantom/tilt", phantom->tilt, "degrees");
    if (phantom->pixel_size > 0)
        put_quantity(writer, INSTRUMENT "/detection_system/objective/resolution",
                     phantom->pixel_size, "um");
    if (phantom->energy > 0)
        put_quantity(writer, INSTRUMENT "/monochromator/energy", phantom->energy, "keV");
    if (phantom->distance > 0)
        put_quantity(writer, INSTRUMENT "/detector_motor_stack/detector_z", phantom->distance,
                     "mm");
}

/* Also reserves the stacks, and records their offsets. */
static bool write_metadata(struct phantom_file *file, struct error *error)
{
    const struct phantom *phantom = file->phantom;
    double *degrees = allocate_array(phantom->angle_count, sizeof *degrees, error);
    struct h5_writer *writer = degrees ? h5_writer_create(file->path, error) : nullptr;
    if (writer) {
        for (size_t i = 0; i < phantom->angle_count; i++)
            degrees[i] = sample_get_angle_degrees(phantom, i);
        h5_put_numbers(writer, "/exchange/theta", degrees, phantom->angle_count);
        for (enum stack_kind stack = 0; stack < STACK_KINDS; stack++) {
            const struct h5_stack shape = {H5_ELEMENT_UINT16, get_frame_count(phantom, stack),
                                           phantom->row_count, phantom->column_count};
            file->offsets[stack] = h5_reserve_stack(writer, STACK_NAMES[stack], &shape);
        }
        put_description(writer, phantom);
    }
    free(degrees);
    return writer && h5_writer_finish(writer, error);
}

static bool write_lines(void *user_data, size_t index, struct error *error)
{
    const struct line_batch *batch = user_data;
    const struct phantom_file *file = batch->file;
    const struct phantom *phantom = file->phantom;
    const struct range lines = range_get_part(batch->lines, batch->lines_per_task, index);
    const size_t line_bytes = phantom->column_count * sizeof(uint16_t);

    float *attenuation = allocate_array(phantom->column_count, sizeof *attenuation, error);
    uint16_t *counts =
        attenuation ? allocate_array(range_get_length(lines), line_bytes, error) : nullptr;
    for (size_t line = lines.first; counts && line < lines.end; line++) {
        const size_t frame = line / phantom->row_count, row = line % phantom->row_count;
        if (batch->stack == STACK_PROJECTIONS)
            sample_project(phantom, frame, row, attenuation);
        detector_expose(file->detector, batch->stack, frame, row, attenuation,
                        counts + (line - lines.first) * phantom->column_count);
    }
    const bool ok =
        counts &&
        file_write_at(file->descriptor, file->path, counts, range_get_length(lines) * line_bytes,
                      file->offsets[batch->stack] + lines.first * line_bytes, error);
    free(counts);
    free(attenuation);
    return ok;
}

static bool write_stack(const struct phantom_file *file, enum stack_kind stack, struct error *error)
{
    const struct phantom *phantom = file->phantom;
    const struct range all_lines = {0, get_frame_count(phantom, stack) * phantom->row_count};
    const size_t lines_per_task = divide_up(TASK_BYTES, phantom->column_count * sizeof(uint16_t));
    const size_t lines_per_batch = TASKS_PER_BATCH * lines_per_task;
    for (size_t i = 0; i < divide_up(all_lines.end, lines_per_batch); i++) {
        struct line_batch batch = {file, stack, range_get_part(all_lines, lines_per_batch, i),
                                   lines_per_task};
        if (context_is_cancelled(file->context))
            return fail(error, STATUS_STOPPED, "stopped on request; no phantom was written");
        if (!thread_pool_run(file->context->pool,
                             divide_up(range_get_length(batch.lines), lines_per_task), write_lines,
                             &batch, error))
            return false;
        if (stack == STACK_PROJECTIONS)
            log_progress(file->context, "projection %zu of %zu",
                         batch.lines.end / phantom->row_count, phantom->angle_count);
    }
    return true;
}

static bool is_phantom(const char *path)
{
    struct h5_input input = {};
    struct error ignored;
    const bool has_phantom_group =
        h5_input_open(&input, path, &ignored) && h5_input_has_link(&input, "/phantom/center");
    h5_input_close(&input);
    return has_phantom_group;
}

/* A measured scan cannot be reproduced, so no flag lets a phantom replace one. */
static bool check_replaceable(const char *path, bool overwrite, struct error *error)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return true;
    if (!is_phantom(path))
        return fail(error, STATUS_INVALID, "%s exists and is not a phantom; choose another name",
                    path);
    return overwrite ||
           fail(error, STATUS_INVALID,
                "%s exists; choose another name, or replace it with --overwrite", path);
}

static bool write_file(struct phantom_file *file, struct error *error)
{
    file->detector = detector_create(file->phantom, error);
    bool ok = file->detector && write_metadata(file, error);
    for (enum stack_kind stack = 0; ok && stack < STACK_KINDS; stack++)
        ok = write_stack(file, stack, error);
    free(file->detector);
    return ok && file_sync(file->path, error);
}

bool phantom_write(const struct context *context, const struct phantom *phantom, const char *path,
                   bool overwrite, struct error *error)
{
    struct phantom_file file = {.context = context, .phantom = phantom};
    char directory[PATH_MAX];
    path_get_directory(path, directory);
    const size_t pixel_count = (phantom->angle_count + 2 * FLAT_DARK_FRAME_COUNT) *
                               phantom->row_count * phantom->column_count;
    if (!check_replaceable(path, overwrite, error) || !directory_create(directory, error) ||
        !directory_check_space(directory, pixel_count * sizeof(uint16_t), "the phantom", error) ||
        !path_format(file.path, error, "%s.%ld.partial", path, (long)getpid()))
        return false;
    file.descriptor = open(file.path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file.descriptor < 0)
        return fail_errno(error, STATUS_INVALID, "cannot create %s", file.path);

    bool ok = write_file(&file, error) && check_replaceable(path, overwrite, error);
    if (ok && rename(file.path, path) != 0)
        ok = fail_errno(error, STATUS_FAILED, "cannot rename %s to %s", file.path, path);
    close(file.descriptor);
    if (!ok)
        unlink(file.path);
    return ok && file_sync(directory, error);
}
