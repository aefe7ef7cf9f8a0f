#include "input/format/angle_unit.h"

#include "base/sizes.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

constexpr double GOLDEN_RATIO = 1.618033988749895;

/* Spellings are in lower case and singular, delimited by blanks. Bytes b0 and b5 are Latin-1's
 * degree and micro signs. "grad" is absent: it is a gradian in English and a degree in German. */
static const struct {
    double half_turn;
    const char *spellings;
} UNITS[] = {
    [ANGLE_UNIT_DEGREES] = {180, " deg degr degree arcdeg arcdegree angulardegree ° º \xb0 "},
    [ANGLE_UNIT_RADIANS] = {M_PI, " rad radian "},
    [ANGLE_UNIT_MILLIRADIANS] = {M_PI * 1e3, " mrad millirad milliradian "},
    [ANGLE_UNIT_MICRORADIANS] = {M_PI * 1e6, " urad µrad μrad \xb5rad microrad microradian "},
    [ANGLE_UNIT_MILLIDEGREES] = {180e3, " mdeg m° millideg millidegree "},
    [ANGLE_UNIT_ARCMINUTES] = {180 * 60, " arcmin arcminute ' ′ "},
    [ANGLE_UNIT_ARCSECONDS] = {180 * 3600, " arcsec arcsecond \" ″ "},
    [ANGLE_UNIT_TURNS] = {0.5, " turn rev revolution "},
    [ANGLE_UNIT_GRADIANS] = {200, " gon gradian "},
};

enum angle_unit angle_unit_parse(const char *label)
{
    char word[32] = " ";
    size_t length = 1;
    for (; *label && length + 2 < sizeof word; label++)
        if (!strchr(" \t\r\n_-.()[]", *label))
            word[length++] = (char)tolower((unsigned char)*label);
    length -= word[length - 1] == 's';
    word[length] = ' ';
    word[length + 1] = '\0';
    for (size_t unit = ANGLE_UNIT_DEGREES; unit < COUNT_OF(UNITS); unit++)
        if (strstr(UNITS[unit].spellings, word))
            return (enum angle_unit)unit;
    return ANGLE_UNIT_UNSET;
}

double angle_unit_get_radians(enum angle_unit unit)
{
    return M_PI / UNITS[unit].half_turn;
}

/* Whether the span is a half or a full turn of `unit`, with or without the end point. */
static bool spans_turn(double span, size_t count, enum angle_unit unit, double tolerance)
{
    const double fraction_without_end = 1 - 1 / (double)count;
    for (int half_turn_count = 1; half_turn_count <= 2; half_turn_count++)
        if (span >
                (1 - tolerance) * fraction_without_end * half_turn_count * UNITS[unit].half_turn &&
            span < (1 + tolerance) * half_turn_count * UNITS[unit].half_turn)
            return true;
    return false;
}

/* The absolute step of evenly spaced angles, or NaN. */
static double get_constant_step(const double *angles, size_t count)
{
    const double step = (angles[count - 1] - angles[0]) / (double)(count - 1);
    for (size_t i = 1; i < count; i++)
        if (fabs(angles[i] - angles[i - 1] - step) > 1e-3 * fabs(step))
            return NAN;
    return fabs(step);
}

/* The distance from `step`, in radians, to the nearest golden section of a half or a full turn.
 * Infinite if it is over 0.05%. */
static double get_golden_distance(double step)
{
    /* The tiny golden angles continue the series 1 / (ratio + n). */
    constexpr int MAX_ORDER = 8;
    for (int half_turn_count = 1; half_turn_count <= 2; half_turn_count++)
        for (int order = -1; order < MAX_ORDER; order++) {
            const double distance = fabs(step - half_turn_count * M_PI / (GOLDEN_RATIO + order));
            if (distance < 5e-4 * step)
                return distance;
        }
    return INFINITY;
}

static bool is_multiple(double span, double step, double period, double tolerance)
{
    return fabs(remainder(span, period)) < tolerance ||
           fabs(remainder(span + step, period)) < tolerance;
}

/* What angles without a unit resemble, or nullptr if it is only degrees. */
static const char *find_other_interpretation(const double *angles, size_t count, double span)
{
    /* More projections than this are a series of many turns in degrees. */
    constexpr size_t MAX_SINGLE_SCAN_COUNT = 10000;
    const double step = get_constant_step(angles, count), mean_step = span / (double)(count - 1);
    if (span < 1.1 * 2 * M_PI)
        return "radians or turns";
    /* 1.2 and 2.4 degrees, which are usual steps, are within 0.002% of golden angles in radians. */
    if (get_golden_distance(step) <
        fmin(fabs(step - 360 / round(360 / step)), fabs(remainder(step, 0.01))))
        return "golden-angle steps in radians";
    if (isfinite(get_golden_distance(step * M_PI / 180)))
        return nullptr;
    if (is_multiple(span, mean_step, M_PI, 1e-3) &&
        !is_multiple(span, mean_step, 180, mean_step / 2) && !is_multiple(span, mean_step, 1, 1e-5))
        return "several turns in radians";
    for (enum angle_unit unit = ANGLE_UNIT_DEGREES; unit < COUNT_OF(UNITS); unit++)
        if (UNITS[unit].half_turn > 1000 && count <= MAX_SINGLE_SCAN_COUNT &&
            spans_turn(span, count, unit, 0.02))
            return "a half or a full turn in a smaller unit, such as milliradians";
    return nullptr;
}

bool angle_unit_resolve(const char *label, const double *angles, size_t count, double span,
                        enum angle_unit *unit, struct error *error)
{
    /* Some Diamond files carry a motor record's default unit, mm, on angles in degrees. */
    if (!label[strspn(label, " ")] || strcmp(label, "mm") == 0) {
        const char *interpretation = find_other_interpretation(angles, count, span);
        *unit = ANGLE_UNIT_DEGREES;
        return !interpretation ||
               fail(error, STATUS_INVALID,
                    "are ambiguous: they have no unit and span %g, which may be %s; set "
                    "input.angle_unit to degrees, radians or another unit",
                    span, interpretation);
    }
    *unit = angle_unit_parse(label);
    if (*unit == ANGLE_UNIT_UNSET)
        return fail(error, STATUS_INVALID,
                    "have the unknown unit '%s': set input.angle_unit, or replace them with "
                    "geometry.angle_range",
                    label);
    const double step = get_constant_step(angles, count) * angle_unit_get_radians(*unit);
    return UNITS[*unit].half_turn >= 180 || !spans_turn(span, count, ANGLE_UNIT_DEGREES, 0.1) ||
           isfinite(get_golden_distance(step)) ||
           fail(error, STATUS_INVALID,
                "are ambiguous: they are labelled '%s' but span %g, as degrees do; set "
                "input.angle_unit",
                label, span);
}
