#include "input/format/exchange.h"

#include "base/text.h"
#include "input/format/metadata.h"
#include "input/frame_stats.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define INSTRUMENT "/measurement/instrument"
#define ACQUISITION "/process/acquisition"

constexpr int MAX_EXCHANGE_GROUPS = 100;
/* Relative difference between a requested exposure time and the one that a camera reports. */
constexpr double EXPOSURE_READBACK_TOLERANCE = 0.01;

/* A dataset below ACQUISITION. The APS renamed these in 2022. */
struct record_field {
    const char *name, *old_name;
};

static const struct record_field ROTATION_START = {"rotation/start", "rotation/rotation_start"};
static const struct record_field ROTATION_STEP = {"rotation/step", "rotation/rotation_step"};
static const struct record_field FLAT_MODE = {"flat_fields/mode", "flat_fields/flat_field_mode"};
static const struct record_field FLAT_VALUE = {"flat_fields/value", "flat_fields/flat_field_value"};
static const struct record_field DARK_MODE = {"dark_fields/mode", "dark_fields/dark_field_mode"};
static const struct record_field DARK_VALUE = {"dark_fields/value", "dark_fields/dark_field_value"};

static double get_record_number(const struct scan_parser *parser, struct record_field field)
{
    const double value = metadata_get_number(parser, ACQUISITION, field.name);
    return isnan(value) ? metadata_get_number(parser, ACQUISITION, field.old_name) : value;
}

static struct h5_text get_record_text(const struct scan_parser *parser, struct record_field field)
{
    const struct h5_text value = metadata_get_text(parser, ACQUISITION, field.name);
    return *value.text ? value : metadata_get_text(parser, ACQUISITION, field.old_name);
}

static bool find_entries(const struct scan_parser *parser, struct listing *entries,
                         struct error *error)
{
    char group[32], data[64];
    for (int i = 0; i < MAX_EXCHANGE_GROUPS; i++) {
        text_format(group, sizeof group, i ? "/exchange%d" : "/exchange", i);
        text_format(data, sizeof data, "%s/data", group);
        if (scan_parser_has_dataset(parser, data) && !listing_append(entries, group, error))
            return false;
    }
    return entries->count > 0 ||
           !(scan_parser_has_dataset(parser, "/tomo") ||
             scan_parser_has_dataset(parser, "/img_tomo")) ||
           listing_append(entries, "/", error);
}

/* The camera's pitch does not give the pixel size at the sample without the magnification. */
static void describe_pixel_size(struct scan_parser *parser, bool is_als, bool has_zone_plate)
{
    struct quantity *size = &parser->scan_reader->scan.pixel_size, pitch = {};
    metadata_read_length(parser, INSTRUMENT, "detection_system/objective/resolution", nullptr, "um",
                         size);
    metadata_read_length(parser, INSTRUMENT, "objective/resolution", nullptr, "um", size);
    metadata_read_length(parser, INSTRUMENT, "detector/actual_pixel_size_x", nullptr, "um", size);
    if (is_als)
        metadata_read_length(parser, INSTRUMENT, "detector/pixel_size", "mm", "um", size);

    metadata_read_length(parser, INSTRUMENT, "detector/pixel_size_x", nullptr, "um", &pitch);
    metadata_read_length(parser, INSTRUMENT, "detector/pixel_size", nullptr, "um", &pitch);
    metadata_read_length(parser, INSTRUMENT, "camera/pixel_size", nullptr, "um", &pitch);
    double magnification =
        metadata_get_number(parser, INSTRUMENT, "detection_system/objective/magnification");
    if (!(magnification > 0))
        magnification = metadata_get_number(parser, INSTRUMENT, "objective/magnification");
    const double binning = fmax(metadata_get_number(parser, INSTRUMENT, "detector/binning_x"), 1);
    if (size->value == 0 && !has_zone_plate && pitch.value > 0 && magnification > 0) {
        size->value = pitch.value * binning / magnification;
        text_format(size->source, sizeof size->source, "%s%s over the magnification", pitch.source,
                    binning > 1 ? " times the camera's binning" : "");
    }
}

static void describe_distance(struct scan_parser *parser)
{
    static const char *const names[] = {"sample_motor_stack/detector_distance",
                                        "detector_motor_stack/detector_z",
                                        "detector_motor_stack/setup/z", "sample/detector_distance"};
    struct quantity *distance = &parser->scan_reader->scan.distance;
    metadata_read_length(parser, INSTRUMENT, "camera_motor_stack/setup/camera_distance", "mm", "mm",
                         distance);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        metadata_read_length(parser, INSTRUMENT, names[i], nullptr, "mm", distance);
}

static void describe_metadata(struct scan_parser *parser)
{
    struct scan *scan = &parser->scan_reader->scan;
    /* Older APS layouts have this group too, but their detector/pixel_size is the camera's. */
    const bool is_als = h5_input_has_link(&parser->input, INSTRUMENT "/camera_motor_stack") &&
                        isnan(get_record_number(parser, ROTATION_STEP));
    /* A zone plate magnifies the image, so the camera's optics and position do not describe it. */
    const bool has_zone_plate = h5_input_has_link(&parser->input, INSTRUMENT "/zone_plate");
    describe_pixel_size(parser, is_als, has_zone_plate);
    metadata_read_energy(parser, INSTRUMENT, "monochromator/energy", is_als ? "eV" : nullptr,
                         &scan->energy);
    if (!has_zone_plate)
        describe_distance(parser);
    text_format(scan->sample_name, sizeof scan->sample_name, "%s",
                h5_input_read_text(&parser->input, "/measurement/sample/name").text);
    text_format(scan->source_name, sizeof scan->source_name, "%s",
                h5_input_read_text(&parser->input, INSTRUMENT "/source/name").text);
    scan->is_half_acquisition = metadata_get_flag(parser, ACQUISITION, "flip_stitch");
}

/* The flats' exposure time divided by the projections'; NAN if either is missing. */
static double get_exposure_ratio(const struct scan_parser *parser, bool *is_different)
{
    struct h5_text exposure_mode =
        metadata_get_text(parser, ACQUISITION, "flat_fields/different_flat_exposure");
    if (!*exposure_mode.text)
        exposure_mode = metadata_get_text(parser, INSTRUMENT, "detector/different_flat_exposure");
    double flat_time = metadata_get_number(parser, ACQUISITION, "flat_fields/flat_exposure_time");
    if (isnan(flat_time))
        flat_time = metadata_get_number(parser, INSTRUMENT, "detector/exposure_time_flat");
    *is_different = strcasecmp(exposure_mode.text, "different") == 0;
    return strcasecmp(exposure_mode.text, "same") == 0
               ? 1
               : flat_time / metadata_get_number(parser, INSTRUMENT, "detector/exposure_time");
}

/* `exposure_time` is stored when the file is closed, and most beamlines take it from the camera.
 * If the scan ends with flats, it can therefore be the flats' exposure. */
static bool read_flat_exposure(struct scan_parser *parser, struct error *error)
{
    bool is_different;
    const double ratio = get_exposure_ratio(parser, &is_different);
    const bool is_valid = isfinite(ratio) && ratio > 0;
    const struct h5_text mode = get_record_text(parser, FLAT_MODE);
    const bool ends_with_flats =
        strcasecmp(mode.text, "end") == 0 || strcasecmp(mode.text, "both") == 0;
    if (is_different &&
        (!is_valid || (ends_with_flats && fabs(ratio - 1) < EXPOSURE_READBACK_TOLERANCE)))
        return fail(error, STATUS_INVALID,
                    "different_flat_exposure is Different, but %s: set input.flat_exposure to the "
                    "flats' exposure time divided by the projections'",
                    is_valid ? "exposure_time repeats the exposure of the final flats"
                             : "an exposure time is missing or not positive");
    if (is_valid)
        parser->scan_reader->scan.flat_exposure = ratio;
    return true;
}

static bool check_not_helical(const struct scan_parser *parser, struct error *error)
{
    const double pitch = metadata_get_number(parser, ACQUISITION, "pixels_y_per_360_deg");
    return strcasecmp(metadata_get_text(parser, ACQUISITION, "scan_type").text, "helical") != 0 ||
           pitch == 0 ||
           fail(error, STATUS_INVALID,
                ACQUISITION "/scan_type is Helical, and helical scans are not supported");
}

static void describe_rotation(struct scan_parser *parser)
{
    const double planned_count = metadata_get_number(parser, ACQUISITION, "rotation/num_angles");
    parser->layout.rotation_start = get_record_number(parser, ROTATION_START);
    parser->layout.rotation_step = get_record_number(parser, ROTATION_STEP);
    parser->layout.has_rotation =
        isfinite(parser->layout.rotation_start + parser->layout.rotation_step);
    parser->layout.planned_angle_count =
        planned_count >= 1 && planned_count <= H5_MAX_VALUES ? (size_t)planned_count : 0;
}

static void describe(struct scan_parser *parser)
{
    struct scan_layout *layout = &parser->layout;
    const char *entry = parser->scan_reader->entry;
    scan_parser_find_dataset(parser, entry, STRING_LIST("data", "tomo", "img_tomo"), layout->data);
    scan_parser_find_dataset(parser, entry, STRING_LIST("data_dark", "dark", "img_dark"),
                             layout->darks);
    scan_parser_find_dataset(parser, entry, STRING_LIST("theta", "theta_aborted", "angle"),
                             layout->angles);
    const bool has_pre_flats = scan_parser_find_dataset(
        parser, entry, STRING_LIST("data_white_pre"), layout->flats[0].path);
    const bool has_post_flats = scan_parser_find_dataset(
        parser, entry, STRING_LIST("data_white_post"), layout->flats[2].path);
    layout->flats[2].is_after_projections = true;
    const bool has_plain_flats =
        !(has_pre_flats && has_post_flats) &&
        scan_parser_find_dataset(parser, entry, STRING_LIST("data_white", "flat", "img_bkg"),
                                 layout->flats[1].path);
    /* With separate flats, an image_key orders the metadata instead: see refine. */
    if (!has_pre_flats && !has_post_flats && !has_plain_flats)
        scan_parser_find_dataset(parser, entry, STRING_LIST("image_key"), layout->keys);
    describe_metadata(parser);
    describe_rotation(parser);
}

/* Each frame's stack in the order of acquisition, as an image_key would give it. */
static bool read_acquisition_order(const struct scan_parser *parser, struct h5_numbers *keys)
{
    struct error ignored;
    char path[PATH_MAX];
    struct h5_text *destinations =
        h5_input_read_texts(&parser->input, "/defaults/HDF5FrameLocation", &keys->count);
    if (!destinations)
        destinations = h5_input_read_texts(&parser->input, "/defaults/SaveDest", &keys->count);
    if (!destinations)
        return scan_parser_find_dataset(parser, parser->scan_reader->entry,
                                        STRING_LIST("image_key"), path) &&
               h5_input_read_numbers(&parser->input, path, keys, &ignored);
    keys->values = allocate_array(keys->count, sizeof(double), &ignored);
    for (size_t i = 0; keys->values && i < keys->count; i++)
        keys->values[i] = strcmp(destinations[i].text, parser->layout.data) == 0
                              ? IMAGE_KEY_PROJECTION
                          : strstr(destinations[i].text, "data_white") ? IMAGE_KEY_FLAT
                                                                       : IMAGE_KEY_DARK;
    free(destinations);
    return keys->values != nullptr;
}

static size_t count_keys(const struct h5_numbers *keys, enum image_key key)
{
    size_t count = 0;
    for (size_t i = 0; i < keys->count; i++)
        count += keys->values[i] == key;
    return count;
}

static void set_times_from_keys(struct frame_list *list, const struct h5_numbers *keys,
                                enum image_key key)
{
    for (size_t i = 0, frame = 0; i < keys->count; i++)
        if (keys->values[i] == key)
            list->frames[frame++].time = (double)i;
}

/* The camera numbers the frames that it takes, so gaps are frames that were not written. */
static void find_dropped_frames(struct scan_parser *parser, const struct h5_numbers *keys)
{
    struct h5_numbers ids;
    struct error ignored;
    if (!h5_input_read_numbers(&parser->input, "/defaults/NDArrayUniqueId", &ids, &ignored))
        return;
    const size_t projection_count = parser->scan_reader->lists[STACK_PROJECTIONS].count;
    const bool has_keys = keys->count == ids.count;
    size_t count = 0;
    double first_id = 0, reference_count = 0;
    for (size_t i = 0; i < ids.count; i++) {
        if (has_keys && keys->values[i] != IMAGE_KEY_PROJECTION) {
            reference_count += count > 0;
            continue;
        }
        first_id = count ? first_id : ids.values[i];
        ids.values[count++] = ids.values[i] - first_id - reference_count;
    }
    bool is_ascending = count == projection_count;
    for (size_t i = 1; is_ascending && i < count; i++)
        is_ascending = ids.values[i] > ids.values[i - 1];
    if (is_ascending)
        parser->layout.steps = ids.values;
    else
        free(ids.values);
}

/* Without a record of the order: equal groups of flats, `cycle` projections apart. */
static void set_times_from_cycle(struct frame_list *flats, struct frame_list *projections,
                                 size_t cycle)
{
    const size_t group_count = divide_up(size_max(projections->count - 1, 1), cycle) + 1;
    if (flats->count % group_count != 0)
        return;
    double time = 0;
    for (size_t group = 0, flat = 0, projection = 0; group < group_count; group++) {
        while (projection < projections->count &&
               (projection < group * cycle || group == group_count - 1))
            projections->frames[projection++].time = time++;
        while (flat < (group + 1) * (flats->count / group_count))
            flats->frames[flat++].time = time++;
    }
}

static void order_frames(struct scan_parser *parser)
{
    struct frame_list *flats = &parser->scan_reader->lists[STACK_FLATS];
    struct frame_list *projections = &parser->scan_reader->lists[STACK_PROJECTIONS];
    const struct scan_layout *layout = &parser->layout;
    struct h5_numbers keys = {};
    if (!read_acquisition_order(parser, &keys))
        keys.count = 0;
    find_dropped_frames(parser, &keys);
    const bool has_one_flat_dataset =
        !*parser->job->input.flats && !*layout->flats[0].path && !*layout->flats[2].path;
    const double cycle = metadata_get_number(parser, ACQUISITION, "flat_fields/i0cycle");
    const struct h5_text mode = get_record_text(parser, FLAT_MODE);
    if (has_one_flat_dataset && count_keys(&keys, IMAGE_KEY_PROJECTION) == projections->count &&
        count_keys(&keys, IMAGE_KEY_FLAT) == flats->count) {
        set_times_from_keys(projections, &keys, IMAGE_KEY_PROJECTION);
        set_times_from_keys(flats, &keys, IMAGE_KEY_FLAT);
    } else if (has_one_flat_dataset && cycle >= 1 && cycle <= SCAN_MAX_FRAMES) {
        set_times_from_cycle(flats, projections, (size_t)cycle);
    } else if (has_one_flat_dataset && strcasecmp(mode.text, "both") == 0) {
        set_times_from_cycle(flats, projections, projections->count);
    }
    free(keys.values);
}

static bool is_placeholder(const struct scan_reader *scan_reader, enum stack_kind stack)
{
    const struct frame_list *list = &scan_reader->lists[stack];
    struct error ignored;
    struct frame_stats stats = {};
    return list->count == 1 &&
           (!list->frames->dataset ||
            (frame_stats_add_frames(&stats, scan_reader, stack,
                                    index_list_from_range((struct range){0, 1}), &ignored) &&
             !stats.has_data));
}

/* Flats or darks that were not taken are one all-zero frame, or absent with the mode None. */
static bool is_omitted(const struct scan_parser *parser, enum stack_kind stack,
                       struct record_field mode)
{
    if (parser->scan_reader->lists[stack].count > 0)
        return is_placeholder(parser->scan_reader, stack);
    return !*scan_parser_get_override(parser, stack) && !parser->is_unreadable[stack] &&
           strcasecmp(get_record_text(parser, mode).text, "none") == 0;
}

static void replace_placeholders(struct scan_parser *parser)
{
    struct scan_reader *scan_reader = parser->scan_reader;
    const double flat = get_record_number(parser, FLAT_VALUE);
    const double dark = get_record_number(parser, DARK_VALUE);
    if (!*parser->job->input.darks && is_omitted(parser, STACK_DARKS, DARK_MODE)) {
        scan_reader->lists[STACK_DARKS].count = 0;
        scan_reader->scan.dark_value = fmax(dark, 0);
        parser->may_be_empty[STACK_DARKS] = true;
    }
    if (!*parser->job->input.flats && is_omitted(parser, STACK_FLATS, FLAT_MODE)) {
        struct frame_list *flats = &scan_reader->lists[STACK_FLATS];
        flats->count = 0;
        parser->may_be_empty[STACK_FLATS] = flat > 0;
        if (flat > 0)
            scan_reader->scan.flat_value = flat;
    }
}

static void refine(struct scan_parser *parser)
{
    if (parser->scan_reader->lists[STACK_PROJECTIONS].count > 0 && !*parser->layout.keys &&
        !*parser->job->input.data && !*parser->job->input.image_key)
        order_frames(parser);
    replace_placeholders(parser);

    struct error error;
    if (parser->scan_reader->lists[STACK_FLATS].count > 0 &&
        scan_parser_needs_flat_exposure(parser))
        scan_reader_record_problem(parser->scan_reader, read_flat_exposure(parser, &error), &error);
    scan_reader_record_problem(parser->scan_reader, check_not_helical(parser, &error), &error);
}

const struct input_format EXCHANGE_FORMAT = {
    .name = "Data Exchange", .find_entries = find_entries, .describe = describe, .refine = refine};
