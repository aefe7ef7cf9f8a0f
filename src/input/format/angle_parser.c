#include "input/format/angle_parser.h"

#include "base/text.h"
#include "input/format/angle_unit.h"
#include "scan/angles.h"

#include <math.h>
#include <stdlib.h>

#define ANGLE_HINT                                                                                 \
    "give the first and the last angle with geometry.angle_range, or name input.angles"

static double get_step_index(const struct scan_parser *parser, size_t projection)
{
    return parser->layout.steps ? parser->layout.steps[projection] : (double)projection;
}

static void set_even_angles(struct scan_parser *parser, double first, double step)
{
    struct scan *scan = &parser->scan_reader->scan;
    for (size_t i = 0; i < scan->file_projection_count; i++)
        scan->angles[i] = first + step * get_step_index(parser, i);
}

static bool compute_recorded_angles(struct scan_parser *parser, struct error *error)
{
    const size_t projection_count = parser->scan_reader->scan.file_projection_count;
    if (!parser->layout.has_rotation)
        return fail(error, STATUS_INVALID, "there are no angles: " ANGLE_HINT);
    if (!parser->layout.steps && parser->layout.planned_angle_count != projection_count)
        return fail(error, STATUS_INVALID,
                    "the acquisition record declares %zu angles, but there are %zu projections and "
                    "no frame numbers to index them: " ANGLE_HINT,
                    parser->layout.planned_angle_count, projection_count);
    set_even_angles(parser, parser->layout.rotation_start, parser->layout.rotation_step);
    return true;
}

/* A list may have an angle for each projection, each frame or each planned step. */
static bool select_angles(struct scan_parser *parser, const struct h5_numbers *list,
                          struct error *error)
{
    struct scan *scan = &parser->scan_reader->scan;
    const size_t count = scan->file_projection_count;
    const bool is_by_frame = parser->projection_indices && list->count == parser->data_frame_count;
    const bool is_by_step = !is_by_frame && list->count > count && parser->layout.steps &&
                            get_step_index(parser, count - 1) < (double)list->count &&
                            (list->count == parser->layout.planned_angle_count ||
                             get_step_index(parser, count - 1) == (double)list->count - 1);
    if (!is_by_frame && !is_by_step && list->count != count)
        return fail(error, STATUS_INVALID, "%s has %zu angles for %zu projections: " ANGLE_HINT,
                    parser->scan_reader->angle_source, list->count, count);
    for (size_t i = 0; i < count; i++)
        scan->angles[i] = list->values[is_by_frame  ? parser->projection_indices[i]
                                       : is_by_step ? (size_t)get_step_index(parser, i)
                                                    : i];
    return true;
}

static bool measure_span(const struct scan_reader *scan_reader, double *span, struct error *error)
{
    const struct scan *scan = &scan_reader->scan;
    for (size_t i = 0; i < scan->file_projection_count; i++)
        if (!isfinite(scan->angles[i]))
            return fail(error, STATUS_INVALID,
                        "the angle of projection %zu in %s is not finite: " ANGLE_HINT, i,
                        scan_reader->angle_source);
    *span = angles_get_span(scan->angles, scan->file_projection_count);
    return *span > 0 ||
           fail(error, STATUS_INVALID, "the angles in %s are all equal (%g): " ANGLE_HINT,
                scan_reader->angle_source, scan->angles[0]);
}

static bool choose_unit(const struct scan_parser *parser, const char *label, double span,
                        enum angle_unit *unit, struct error *error)
{
    const struct scan *scan = &parser->scan_reader->scan;
    struct error cause;
    *unit = parser->job->input.angle_unit;
    return *unit != ANGLE_UNIT_UNSET ||
           angle_unit_resolve(label, scan->angles, scan->file_projection_count, span, unit,
                              &cause) ||
           fail(error, cause.status, "the angles in %s %s", parser->scan_reader->angle_source,
                cause.message);
}

static bool is_angle_unit(const char *word)
{
    return angle_unit_parse(word) != ANGLE_UNIT_UNSET;
}

static bool read_angle_list(struct scan_parser *parser, const char *address, enum angle_unit *unit,
                            struct error *error)
{
    const struct list_query query = {.names = "angle angles theta θ omega phi rot rotation",
                                     .is_unit = is_angle_unit,
                                     .may_be_evenly_spaced = true,
                                     .min_count = parser->scan_reader->scan.file_projection_count,
                                     .max_magnitude = 1e12};
    struct h5_numbers list;
    struct h5_text label = {""};
    double span;
    const bool ok = (scan_parser_load_numbers(parser, address, &query, &list, &label, error) ||
                     fail_with_context(error, "cannot read the angles (geometry.angle_range can "
                                              "replace them)")) &&
                    select_angles(parser, &list, error) &&
                    measure_span(parser->scan_reader, &span, error) &&
                    choose_unit(parser, label.text, span, unit, error);
    free(list.values);
    return ok;
}

bool parse_angles(struct scan_parser *parser, struct error *error)
{
    struct scan_reader *scan_reader = parser->scan_reader;
    struct scan *scan = &scan_reader->scan;
    const struct setting *range = &parser->job->geometry.angle_range;
    const char *override = parser->job->input.angles,
               *address = *override ? override : parser->layout.angles;
    enum angle_unit unit = ANGLE_UNIT_DEGREES;
    double span;
    text_format(scan_reader->angle_source, sizeof scan_reader->angle_source, "%s",
                range->state == SETTING_GIVEN ? "geometry.angle_range"
                : *address                    ? address
                                              : "the acquisition record");
    if (range->state == SETTING_GIVEN) {
        const double step_count = fmax(get_step_index(parser, scan->file_projection_count - 1), 1);
        set_even_angles(parser, range->values[0],
                        (range->values[1] - range->values[0]) / step_count);
    } else if (*address ? !read_angle_list(parser, address, &unit, error)
                        : !compute_recorded_angles(parser, error)) {
        return false;
    }
    if (!measure_span(scan_reader, &span, error))
        return false;
    for (size_t i = 0; i < scan->file_projection_count; i++)
        scan->angles[i] *= angle_unit_get_radians(unit);
    return true;
}
