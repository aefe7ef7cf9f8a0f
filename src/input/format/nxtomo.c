#include "input/format/nxtomo.h"

#include "base/file.h"
#include "base/text.h"
#include "input/format/metadata.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

struct entry_search {
    const struct h5_input *input;
    struct listing *entries;
};

static bool add_if_nxtomo(void *user_data, const char *path, struct error *error)
{
    const struct entry_search *search = user_data;
    char group[PATH_MAX];
    path_get_directory(path, group);
    return strcasecmp(h5_input_read_text(search->input, path).text, "NXtomo") != 0 ||
           listing_append(search->entries, group, error);
}

static bool find_entries(const struct scan_parser *parser, struct listing *entries,
                         struct error *error)
{
    return h5_input_find_links(&parser->input, "definition", add_if_nxtomo,
                               &(struct entry_search){&parser->input, entries}, error);
}

/* Adds `group` if it has NXtomo's image keys, and declares no other definition. */
static bool add_if_structure_matches(void *user_data, const char *group, struct error *error)
{
    const struct entry_search *search = user_data;
    char path[PATH_MAX];
    text_format(path, sizeof path, "%s/instrument/detector/image_key", group);
    if (!h5_input_has_link(search->input, path))
        return true;
    text_format(path, sizeof path, "%s/definition", group);
    const struct h5_text definition = h5_input_read_text(search->input, path);
    return (*definition.text && strcasecmp(definition.text, "NXtomo") != 0) ||
           listing_append(search->entries, group, error);
}

static bool add_parent_if_structure_matches(void *user_data, const char *path, struct error *error)
{
    char group[PATH_MAX];
    path_get_directory(path, group);
    return add_if_structure_matches(user_data, group, error);
}

/* The second search tries each link as an entry, which finds external links below the root. */
static bool find_undeclared_entries(const struct scan_parser *parser, struct listing *entries,
                                    struct error *error)
{
    struct entry_search search = {&parser->input, entries};
    return h5_input_find_links(&parser->input, "instrument", add_parent_if_structure_matches,
                               &search, error) &&
           (entries->count > 0 ||
            h5_input_find_links(&parser->input, "*", add_if_structure_matches, &search, error));
}

static struct h5_text get_entry_text(const struct scan_parser *parser, const char *name)
{
    return metadata_get_text(parser, parser->scan_reader->entry, name);
}

static bool get_entry_flag(const struct scan_parser *parser, const char *name)
{
    return metadata_get_flag(parser, parser->scan_reader->entry, name);
}

static bool check_detector_link(const struct scan_parser *parser, const char *name,
                                struct error *error)
{
    char path[PATH_MAX];
    text_format(path, sizeof path, "%s/instrument/detector/%s", parser->scan_reader->entry, name);
    return h5_input_check_link(&parser->input, path, error);
}

/* Ignoring these links when they dangle would flip or offset the volume. */
static bool check_metadata_links(const struct scan_parser *parser, struct error *error)
{
    static const char *const flips[] = {"x_flipped",          "y_flipped",
                                        "transformations",    "transformations/rx",
                                        "transformations/ry", "transformations/rz"};
    for (size_t i = 0; i < COUNT_OF(flips); i++)
        if (!check_detector_link(parser, flips[i], error))
            return fail_with_context(
                error,
                "cannot read the detector's flips (restore the link's target, or delete the link)");
    return !scan_parser_needs_flat_exposure(parser) ||
           check_detector_link(parser, "count_time", error) ||
           fail_with_context(
               error, "cannot read the exposure times (input.flat_exposure can replace them)");
}

static bool is_half_turn(const struct scan_parser *parser, const char *axis)
{
    char name[64];
    text_format(name, sizeof name, "instrument/detector/transformations/%s", axis);
    const double angle = fabs(metadata_get_number(parser, parser->scan_reader->entry, name));
    return fabs(angle - 180) < 1e-3 || fabs(angle - M_PI) < 1e-5;
}

/* NeXus's axes are McStas's. Only the ESRF's versions before 2 have others, with z vertical and
 * x along the beam. A half turn about the beam flips both directions. */
static void describe_axes(struct scan_parser *parser, double version)
{
    struct scan_reader *scan_reader = parser->scan_reader;
    const struct h5_text system =
        h5_input_read_attribute(&parser->input, scan_reader->entry, "NeXus_Coordinate_System");
    const bool is_mcstas =
        *system.text ? strcasecmp(system.text, "McStas") == 0 : version < 1 || version >= 2;
    parser->layout.translations[SHIFT_HORIZONTAL] =
        is_mcstas ? "sample/x_translation" : "sample/y_translation";
    parser->layout.translations[SHIFT_VERTICAL] =
        is_mcstas ? "sample/y_translation" : "sample/z_translation";
    const bool is_rotated_about_beam = is_half_turn(parser, is_mcstas ? "rz" : "rx");
    scan_reader->scan.is_mirrored =
        is_half_turn(parser, is_mcstas ? "ry" : "rz") != is_rotated_about_beam ||
        get_entry_flag(parser, "instrument/detector/x_flipped");
    scan_reader->is_upside_down =
        is_half_turn(parser, is_mcstas ? "rx" : "ry") != is_rotated_about_beam ||
        get_entry_flag(parser, "instrument/detector/y_flipped");
}

/* Only the ESRF's writer, which gives its version, fixes the units of unlabelled values. */
static void describe_metadata(struct scan_parser *parser, bool is_esrf)
{
    struct scan *scan = &parser->scan_reader->scan;
    const char *entry = parser->scan_reader->entry;
    static const char *const sizes[] = {"sample/x_pixel_size",
                                        "instrument/detector/x_magnified_pixel_size",
                                        "instrument/detector/x_pixel_size"};
    static const char *const energies[] = {"instrument/beam/incident_energy",
                                           "beam/incident_energy",
                                           "instrument/monochromator/energy"};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        metadata_read_length(parser, entry, sizes[i], is_esrf ? "um" : nullptr, "um",
                             &scan->pixel_size);
    for (size_t i = 0; i < COUNT_OF(energies); i++)
        metadata_read_energy(parser, entry, energies[i], is_esrf ? "keV" : nullptr, &scan->energy);
    metadata_read_signed_distance(parser, entry, "sample/propagation_distance",
                                  is_esrf ? "m" : nullptr, &scan->distance);
    metadata_read_signed_distance(parser, entry, "instrument/detector/distance",
                                  is_esrf ? "mm" : nullptr, &scan->distance);

    text_format(scan->sample_name, sizeof scan->sample_name, "%s",
                get_entry_text(parser, "sample/name").text);
    text_format(scan->source_name, sizeof scan->source_name, "%s",
                get_entry_text(parser, "instrument/source/name").text);
    text_format(scan->source_type, sizeof scan->source_type, "%s",
                get_entry_text(parser, "instrument/source/type").text);
    text_format(scan->probe, sizeof scan->probe, "%s",
                get_entry_text(parser, "instrument/source/probe").text);
}

static void describe(struct scan_parser *parser)
{
    struct scan_layout *layout = &parser->layout;
    const char *entry = parser->scan_reader->entry;
    scan_parser_find_dataset(parser, entry, STRING_LIST("instrument/detector/data", "data/data"),
                             layout->data);
    scan_parser_find_dataset(parser, entry,
                             STRING_LIST("instrument/detector/image_key", "data/image_key"),
                             layout->keys);
    scan_parser_find_dataset(
        parser, entry,
        STRING_LIST("instrument/detector/image_key_control", "data/image_key_control"),
        layout->control_keys);
    scan_parser_find_dataset(
        parser, entry, STRING_LIST("sample/rotation_angle", "data/rotation_angle"), layout->angles);
    if (isfinite(metadata_get_number(parser, entry, "instrument/detector/count_time")))
        scan_parser_find_dataset(parser, entry, STRING_LIST("instrument/detector/count_time"),
                                 layout->exposures);

    const double version =
        strtod(h5_input_read_attribute(&parser->input, entry, "version").text, nullptr);
    describe_axes(parser, version);
    describe_metadata(parser, version > 0);
    parser->scan_reader->scan.is_half_acquisition =
        get_entry_flag(parser, "instrument/detector/half_acquisition") ||
        strcasecmp(get_entry_text(parser, "instrument/detector/field_of_view").text, "Half") == 0;

    struct error error;
    scan_reader_record_problem(parser->scan_reader, check_metadata_links(parser, &error), &error);
}

const struct input_format NXTOMO_FORMAT = {
    .name = "NXtomo", .find_entries = find_entries, .describe = describe};
const struct input_format UNDECLARED_NXTOMO_FORMAT = {
    .name = "NXtomo", .find_entries = find_undeclared_entries, .describe = describe};
