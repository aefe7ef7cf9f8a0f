#include "output/nexus_metadata.h"

#include "base/file.h"
#include "base/text.h"
#include "comm/comm.h"
#include "h5/write.h"
#include "job/yaml_write.h"
#include "output/manifest.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

#define DATA "/entry/data"
#define SOURCE "/entry/instrument/source"
#define PROCESS "/entry/reconstruction"
#define PARAMETERS PROCESS "/parameters"

struct object_name {
    char text[256];
};

static struct object_name join_name(const char *first, const char *second, const char *third)
{
    struct object_name name;
    text_format(name.text, sizeof name.text, "%s%s%s", first, second, third);
    return name;
}

static const char *get_text_or_default(const char *text, const char *default_text)
{
    return text[0] ? text : default_text;
}

static void put_source(struct h5_writer *writer, const struct scan *scan)
{
    static const char *const probes[] = {"x-ray", "neutron", "electron"};
    size_t probe = 0;
    while (probe < COUNT_OF(probes) && strcasecmp(scan->probe, probes[probe]) != 0)
        probe++;
    h5_put_group(writer, SOURCE, "NXsource");
    h5_put_text(writer, SOURCE "/name", get_text_or_default(scan->source_name, "unknown"));
    h5_put_text(writer, SOURCE "/type", get_text_or_default(scan->source_type, "unknown"));
    if (!scan->source_type[0])
        h5_put_integer(writer, SOURCE "/type@custom", true); /* not one of the listed types */
    /* NXsource requires one of these probes, and has no value for an unknown one. */
    h5_put_text(writer, SOURCE "/probe", probes[probe < COUNT_OF(probes) ? probe : 0]);
    if (probe == COUNT_OF(probes))
        h5_put_text(writer, SOURCE "/probe@note", "assumed: the scan does not say");
}

static void put_entry(struct h5_writer *writer, const struct recon_params *params)
{
    const char *scan_name = path_get_basename(params->job->input.file);
    h5_put_group(writer, "/entry", "NXentry");
    h5_put_text(writer, "/entry/title", scan_name);
    h5_put_group(writer, "/entry/sample", "NXsample");
    h5_put_text(writer, "/entry/sample/name",
                get_text_or_default(params->scan->sample_name, scan_name));
    h5_put_group(writer, "/entry/instrument", "NXinstrument");
    put_source(writer, params->scan);
}

enum volume_axis { AXIS_Z, AXIS_Y, AXIS_X, AXIS_COUNT };

/* In detector pixels: x and y from the axis of rotation, z from the detector's first row. */
static double get_coordinate(const struct output_plan *plan, enum volume_axis axis, size_t index)
{
    const struct geometry *geometry = &plan->params->geometry;
    const struct volume_grid *grid = &geometry->grid;
    if (axis == AXIS_Z)
        return geometry_get_slice_position(geometry,
                                           grid->z.first + (plan->label_count ? 0 : index));
    const size_t pixel = (axis == AXIS_Y ? grid->y.first : grid->x.first) + index;
    return (double)volume_grid_get_doubled_offset(grid, pixel) / 2 * (double)geometry->binning;
}

static bool put_coordinates(struct h5_writer *writer, const struct output_target *target,
                            struct error *error)
{
    static const char *const names[AXIS_COUNT] = {"z", "y", "x"};
    const struct output_plan *plan = &target->plan;
    const struct output_shape *shape = &target->shape;
    const size_t lengths[AXIS_COUNT] = {shape->slice_count, shape->row_count, shape->column_count};
    const double pixel_size = plan->params->optics.pixel_size.value;
    for (enum volume_axis axis = AXIS_Z; axis < AXIS_COUNT; axis++) {
        double *values = allocate_array(lengths[axis], sizeof *values, error);
        if (!values)
            return false;
        for (size_t i = 0; i < lengths[axis]; i++)
            values[i] = get_coordinate(plan, axis, i) * (pixel_size > 0 ? pixel_size : 1);
        h5_put_numbers(writer, join_name(DATA "/", names[axis], "").text, values, lengths[axis]);
        h5_put_text(writer, join_name(DATA "/", names[axis], "@units").text,
                    pixel_size > 0 ? "um" : "pixel");
        h5_put_integer(writer, join_name(DATA "@", names[axis], "_indices").text, axis);
        free(values);
    }
    for (size_t i = 0; i < plan->label_count; i++) {
        const struct slice_labels *labels = &plan->labels[i];
        if (labels->texts)
            h5_put_texts(writer, join_name(DATA "/", labels->name, "").text, labels->texts,
                         plan->slice_count);
        else
            h5_put_numbers(writer, join_name(DATA "/", labels->name, "").text, labels->values,
                           plan->slice_count);
        h5_put_integer(writer, join_name(DATA "@", labels->name, "_indices").text, 0);
    }
    return true;
}

static void put_signal(struct h5_writer *writer, const struct output_target *target)
{
    const struct output_plan *plan = &target->plan;
    const char *const axes[] = {plan->label_count > 0 ? plan->labels[0].name : "z", "y", "x"};
    h5_put_text(writer, "/@default", "entry");
    h5_put_text(writer, "/entry@default", "data");
    h5_put_text(writer, "/entry/definition", "NXtomoproc");
    h5_put_text(writer, DATA "@signal", "data");
    h5_put_texts(writer, DATA "@axes", axes, COUNT_OF(axes));

    const struct calibration calibration = output_shape_get_calibration(&target->shape);
    const double voxel_size = output_get_voxel_size(plan->params);
    h5_put_text(writer, OUTPUT_DATASET_NAME "@long_name", "linear attenuation coefficient");
    h5_put_text(writer, OUTPUT_DATASET_NAME "@units", output_get_value_unit(plan->params));
    h5_put_text(writer, OUTPUT_DATASET_NAME "@interpretation", "image");
    h5_put_text(writer, OUTPUT_DATASET_NAME "@transform", "data * scaling + offset");
    h5_put_number(writer, OUTPUT_DATASET_NAME "@scaling", calibration.scaling);
    h5_put_number(writer, OUTPUT_DATASET_NAME "@offset", calibration.offset);
    if (voxel_size > 0)
        h5_put_numbers(writer, OUTPUT_DATASET_NAME "@element_size_um",
                       (double[]){voxel_size, voxel_size, voxel_size}, 3);

    h5_put_link(writer, "/exchange/data", OUTPUT_DATASET_NAME);
    h5_put_text(writer, OUTPUT_DATASET_NAME "@target", OUTPUT_DATASET_NAME);
}

static void put_number_with_unit(struct h5_writer *writer, const char *name, double value,
                                 const char *unit)
{
    h5_put_number(writer, join_name(PARAMETERS "/", name, "").text, value);
    h5_put_text(writer, join_name(PARAMETERS "/", name, "@units").text, unit);
}

static void put_quantity(struct h5_writer *writer, const char *name,
                         const struct quantity *quantity, const char *unit)
{
    if (quantity->value <= 0)
        return;
    put_number_with_unit(writer, name, quantity->value, unit);
    h5_put_text(writer, join_name(PARAMETERS "/", name, "@source").text, quantity->source);
}

static void put_geometry(struct h5_writer *writer, const struct recon_params *params)
{
    const struct resolved_params *resolved = &params->resolved;
    put_number_with_unit(writer, "center", resolved->center, "pixel");
    if (!isnan(resolved->center_confidence))
        h5_put_number(writer, PARAMETERS "/center_confidence", resolved->center_confidence);
    put_number_with_unit(writer, "tilt", resolved->tilt, "degree");
    put_quantity(writer, "pixel_size", &params->optics.pixel_size, "um");
    put_quantity(writer, "energy", &params->optics.energy, "keV");
    put_quantity(writer, "distance", &params->optics.distance, "mm");
    h5_put_text(writer, PARAMETERS "/field_of_view",
                params->geometry.is_extended ? "extended" : "normal");
    h5_put_integer(writer, PARAMETERS "/projections", (int64_t)params->geometry.projection_count);

    const int64_t binning = (int64_t)params->geometry.binning;
    const struct range detector_rows =
        geometry_get_detector_rows(&params->geometry, params->geometry.grid.z);
    const int64_t rows[] = {(int64_t)detector_rows.first, (int64_t)detector_rows.end};
    const int64_t region[] = {(int64_t)params->geometry.grid.x.first * binning,
                              (int64_t)params->geometry.grid.x.end * binning,
                              (int64_t)params->geometry.grid.y.first * binning,
                              (int64_t)params->geometry.grid.y.end * binning};
    h5_put_integer(writer, PARAMETERS "/binning", binning);
    h5_put_integers(writer, PARAMETERS "/rows", rows, COUNT_OF(rows));
    h5_put_integers(writer, PARAMETERS "/region", region, COUNT_OF(region));
}

static bool put_beam_levels(struct h5_writer *writer, const struct scan *scan, struct error *error)
{
    const size_t count = scan_get_projection_count(scan);
    h5_put_text(writer, PARAMETERS "/normalize", scan_get_beam_reference_name(scan));
    if (!scan->beam_levels)
        return true;
    double *levels = allocate_array(count, sizeof *levels, error);
    if (!levels)
        return false;
    for (size_t i = 0; i < count; i++)
        levels[i] = scan_get_beam_level(scan, i);
    h5_put_numbers(writer, PARAMETERS "/beam_levels", levels, count);
    free(levels);
    return true;
}

static void put_shifts(struct h5_writer *writer, const struct shifts *shifts)
{
    for (enum shift_direction direction = 0;
         shifts && shifts->count && direction < SHIFT_DIRECTIONS; direction++) {
        const char *name = shift_direction_get_name(direction);
        h5_put_numbers(writer, join_name(PARAMETERS "/", name, "_shifts").text,
                       shifts->values[direction], shifts->count);
        h5_put_text(writer, join_name(PARAMETERS "/", name, "_shifts@units").text, "pixel");
    }
}

static void put_parameters(struct h5_writer *writer, const struct output_target *target,
                           const struct output_report *report, struct grey_range display_range)
{
    const struct recon_params *params = target->plan.params;
    h5_put_group(writer, PARAMETERS, "NXparameters");
    h5_put_text(writer, PARAMETERS "/raw_file", params->job->input.file);
    put_geometry(writer, params);
    if (target->shape.type != VOXEL_FLOAT32)
        h5_put_numbers(writer, PARAMETERS "/range", params->resolved.range, 2);
    h5_put_numbers(writer, PARAMETERS "/display_range",
                   (double[]){display_range.low, display_range.high}, 2);
    h5_put_integer(writer, PARAMETERS "/resumed_slices",
                   (int64_t)output_shape_get_resumed_count(&target->shape));
    h5_put_text(writer, PARAMETERS "/kernel", report->kernel);
    h5_put_text(writer, PARAMETERS "/fft", report->fft_library);
    for (const struct named_number *count = report->counts;
         count < report->counts + report->count_count; count++)
        h5_put_integer(writer, join_name(PARAMETERS "/", count->name, "").text,
                       (int64_t)count->value);
}

static void put_program(struct h5_writer *writer)
{
    const time_t now = time(nullptr);
    struct tm calendar;
    char date[32];
    strftime(date, sizeof date, "%FT%TZ", gmtime_r(&now, &calendar));
    h5_put_group(writer, PROCESS, "NXprocess");
    h5_put_text(writer, PROCESS "/program", PACKAGE_NAME);
    h5_put_text(writer, PROCESS "/version", PACKAGE_VERSION);
    h5_put_integer(writer, PROCESS "/format_version", MANIFEST_VERSION);
    h5_put_text(writer, PROCESS "/date", date);
}

static bool put_request(struct h5_writer *writer, const struct output_request *request,
                        const struct output_shape *shape, struct error *error)
{
    char *job_yaml = job_to_yaml(request->job, error);
    char *manifest_json = job_yaml ? manifest_to_json(request, shape, error) : nullptr;
    const bool ok = manifest_json != nullptr;
    if (ok) {
        h5_put_text(writer, PROCESS "/job", job_yaml);
        h5_put_text(writer, PROCESS "/input_identity", request->input_identity);
        h5_put_text(writer, MANIFEST_DATASET_NAME, manifest_json);
    }
    free(manifest_json);
    free(job_yaml);
    return ok;
}

static void put_report(struct h5_writer *writer, const struct output_report *report,
                       size_t rank_count)
{
    h5_put_texts(writer, PROCESS "/hosts", report->hosts, rank_count);
    h5_put_texts(writer, PROCESS "/devices", report->devices, rank_count);
    h5_put_group(writer, PROCESS "/timings", "NXcollection");
    for (size_t i = 0; i < report->timing_count; i++) {
        const struct named_number *timing = &report->timings[i];
        h5_put_number(writer, join_name(PROCESS "/timings/", timing->name, "").text, timing->value);
        h5_put_text(writer, join_name(PROCESS "/timings/", timing->name, "@units").text, "s");
    }
}

bool nexus_metadata_write(const char *metadata_path, const struct output_target *target,
                          const struct output_request *request, const struct output_report *report,
                          struct grey_range display_range, struct error *error)
{
    struct h5_writer *writer = h5_writer_reopen(metadata_path, error);
    if (!writer)
        return false;
    const bool has_dataset = target->shape.format->has_dataset;
    put_entry(writer, target->plan.params);
    h5_put_group(writer, DATA, has_dataset ? "NXdata" : "NXcollection");
    bool ok = put_coordinates(writer, target, error);
    if (has_dataset)
        put_signal(writer, target);
    put_program(writer);
    ok = ok && put_request(writer, request, &target->shape, error);
    put_report(writer, report, comm_get_size(target->context->comm));
    put_parameters(writer, target, report, display_range);
    ok = ok && put_beam_levels(writer, target->plan.params->scan, error);
    put_shifts(writer, request->shifts);
    struct error ignored;
    return h5_writer_finish(writer, ok ? error : &ignored) && ok;
}
