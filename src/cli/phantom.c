#include "base/clock.h"
#include "cli/arguments.h"
#include "cli/signals.h"
#include "phantom/writer.h"
#include "scan/scan.h"

static bool read_shape(const struct arguments *arguments, struct phantom *phantom,
                       struct error *error)
{
    phantom->column_count = 256;
    if (!arguments_get_count(arguments, "size", 1, SCAN_MAX_COLUMNS, &phantom->column_count, error))
        return false;
    phantom->row_count = phantom->angle_count = phantom->column_count;
    const double last_column = (double)(phantom->column_count - 1);
    phantom->center = last_column / 2;
    return arguments_get_count(arguments, "rows", 1, SCAN_MAX_ROWS, &phantom->row_count, error) &&
           arguments_get_count(arguments, "angles", 1, SCAN_MAX_FRAMES, &phantom->angle_count,
                               error) &&
           arguments_get_number(arguments, "center", 0, last_column, &phantom->center, error);
}

static bool read_phantom(const struct arguments *arguments, struct phantom *phantom,
                         struct error *error)
{
    *phantom = (struct phantom){.angle_range = 180, .scale = 1};
    const struct {
        const char *name;
        double minimum, maximum, *value;
    } numbers[] = {
        {"tilt", -45, 45, &phantom->tilt},
        {"range", -3600, 3600, &phantom->angle_range},
        {"scale", 0.01, 100, &phantom->scale},
        {"pixel-size", 1e-6, 1e6, &phantom->pixel_size},
        {"energy", 1e-6, 1e6, &phantom->energy},
        {"distance", 1e-6, 1e6, &phantom->distance},
        {"noise", 0, 1, &phantom->noise},
        {"stripes", 0, 1, &phantom->stripe_fraction},
        {"dead-pixels", 0, 1, &phantom->dead_pixel_fraction},
        {"zingers", 0, 1, &phantom->zinger_fraction},
    };
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (!arguments_get_number(arguments, numbers[i].name, numbers[i].minimum,
                                  numbers[i].maximum, numbers[i].value, error))
            return false;
    return read_shape(arguments, phantom, error) &&
           arguments_get_count(arguments, "seed", 0, UINT32_MAX, &phantom->seed, error);
}

static bool run_phantom_command(struct context *context, const struct arguments *arguments,
                                struct error *error)
{
    const double start_time = clock_get_seconds();
    const char *path = arguments_get_text(arguments, "output");
    struct phantom phantom;
    if (!read_phantom(arguments, &phantom, error))
        return false;
    if (!path || !*path)
        return fail(error, STATUS_INVALID, "name the file to write with -o SCAN.h5");
    if (!job_check_extension(path, FORMAT_HDF5, error))
        return fail_with_context(error, "--output");
    signals_start_monitor();
    if (!phantom_write(context, &phantom, path, arguments_has(arguments, "overwrite"), error))
        return false;
    log_info(context, "wrote %s in %.1f s: %zu projections of %zu rows x %zu columns, centre %.10g",
             path, clock_get_seconds() - start_time, phantom.angle_count, phantom.row_count,
             phantom.column_count, phantom.center);
    return true;
}

const struct command phantom_command = {
    .name = "phantom",
    .summary = "write an analytic test scan",
    .details = "The scan shows ellipsoids without symmetry. It is a Data Exchange file of 16-bit "
               "counts, with flats and darks.",
    .flags = FLAGS(
        {"output", 'o', "SCAN", "The file to write."},
        {"overwrite", 0, nullptr, "Replace an earlier phantom. No other file is ever replaced."},
        {"size", 0, "N", "Detector columns; 256 by default."},
        {"rows", 0, "N", "Detector rows; as many as columns by default."},
        {"angles", 0, "N", "Projections; as many as columns by default."},
        {"range", 0, "DEGREES", "The rotation, whose end is excluded; 180 by default."},
        {"center", 'c', "COLUMN", "The axis at the middle row; the middle by default."},
        {"tilt", 0, "DEGREES", "The axis's tilt in the detector plane."},
        {"scale", 0, "FACTOR", "The sample's size. At 1, the default, it nearly fills the width."},
        {"pixel-size", 0, "MICROMETRES", "Recorded in the file."},
        {"energy", 0, "KEV", "Recorded in the file."},
        {"distance", 0, "MILLIMETRES", "Recorded in the file. No phase contrast is simulated."},
        {"noise", 0, "FRACTION", "Counting noise, as its standard deviation in the open beam."},
        {"stripes", 0, "FRACTION", "Columns whose gain differs from the flats' by 1 to 5%."},
        {"dead-pixels", 0, "FRACTION", "Pixels that always read 0."},
        {"zingers", 0, "FRACTION", "Pixels that saturate, other ones in each projection."},
        {"seed", 0, "N", "Selects the noise and the defects; 0 by default."}),
    .is_local = true,
    .run = run_phantom_command,
};
