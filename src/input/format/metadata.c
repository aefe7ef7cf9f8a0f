#include "input/format/metadata.h"

#include "base/order.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct unit {
    const char *name;
    double size;
};

/* In micrometres. The micro sign comes in two UTF-8 forms and in Latin-1. */
static const struct unit LENGTH_UNITS[] = {
    {"nm", 1e-3},        {"nanometer", 1e-3}, {"nanometre", 1e-3}, {"um", 1},
    {"\xc2\xb5m", 1},    {"\xce\xbcm", 1},    {"\xb5m", 1},        {"micron", 1},
    {"micrometer", 1},   {"micrometre", 1},   {"mm", 1e3},         {"millimeter", 1e3},
    {"millimetre", 1e3}, {"cm", 1e4},         {"centimeter", 1e4}, {"centimetre", 1e4},
    {"m", 1e6},          {"meter", 1e6},      {"metre", 1e6},      {nullptr, NAN}};
static const struct unit ENERGY_UNITS[] = {
    {"eV", 1e-3}, {"keV", 1}, {"J", 6.241509074e15}, {nullptr, NAN}};

static double get_unit_size(const struct unit *units, const char *name)
{
    for (; units->name; units++) {
        const size_t length = strlen(units->name);
        const bool is_plural = length > 3 && strlen(name) == length + 1 && name[length] == 's';
        if (strncasecmp(name, units->name, is_plural ? length : length + 1) == 0)
            break;
    }
    return units->size;
}

/* On failure, `path` is empty only if the dataset is absent. */
static bool read_numbers(const struct scan_parser *parser, const char *group, const char *name,
                         char path[PATH_MAX], struct h5_numbers *numbers)
{
    struct error error;
    *numbers = (struct h5_numbers){};
    return scan_parser_find_dataset(parser, group, STRING_LIST(name), path) &&
           h5_input_read_numbers(&parser->input, path, numbers, &error);
}

struct h5_text metadata_get_text(const struct scan_parser *parser, const char *group,
                                 const char *name)
{
    char path[PATH_MAX];
    struct h5_numbers numbers;
    const bool is_numeric = read_numbers(parser, group, name, path, &numbers);
    free(numbers.values);
    return is_numeric || !*path ? (struct h5_text){""} : h5_input_read_text(&parser->input, path);
}

bool metadata_get_flag(const struct scan_parser *parser, const char *group, const char *name)
{
    const struct h5_text flag = metadata_get_text(parser, group, name);
    return strcasecmp(flag.text, "true") == 0 || strcasecmp(flag.text, "yes") == 0 ||
           metadata_get_number(parser, group, name) > 0;
}

static double parse_number(struct h5_text text)
{
    char *end;
    const double value = strtod(text.text, &end);
    return end > text.text && !*end && isfinite(value) ? value : NAN;
}

double metadata_get_number(const struct scan_parser *parser, const char *group, const char *name)
{
    char path[PATH_MAX];
    struct h5_numbers numbers;
    if (!read_numbers(parser, group, name, path, &numbers))
        return *path ? parse_number(h5_input_read_text(&parser->input, path)) : NAN;
    size_t finite_count = 0;
    for (size_t i = 0; i < numbers.count; i++)
        if (isfinite(numbers.values[i]))
            numbers.values[finite_count++] = numbers.values[i];
    const double median = compute_quantile(numbers.values, finite_count, 0.5);
    free(numbers.values);
    return median;
}

static void read_quantity(const struct scan_parser *parser, const char *group, const char *name,
                          const struct unit *units, const char *default_unit,
                          const char *result_unit, bool is_signed, struct quantity *quantity)
{
    char path[PATH_MAX];
    if (quantity->value > 0 || !scan_parser_find_dataset(parser, group, STRING_LIST(name), path))
        return;
    const struct h5_text label = read_unit_attribute(&parser->input, path);
    const char *unit = *label.text || !default_unit ? label.text : default_unit;
    const double number = metadata_get_number(parser, group, name);
    const double value = (is_signed ? fabs(number) : number) * get_unit_size(units, unit) /
                         get_unit_size(units, result_unit);
    if (isfinite(value) && value > 0) {
        quantity->value = value;
        text_format(quantity->source, sizeof quantity->source, "%s", path);
    }
}

void metadata_read_length(const struct scan_parser *parser, const char *group, const char *name,
                          const char *default_unit, const char *result_unit,
                          struct quantity *length)
{
    read_quantity(parser, group, name, LENGTH_UNITS, default_unit, result_unit, false, length);
}

void metadata_read_signed_distance(const struct scan_parser *parser, const char *group,
                                   const char *name, const char *default_unit,
                                   struct quantity *distance)
{
    read_quantity(parser, group, name, LENGTH_UNITS, default_unit, "mm", true, distance);
}

void metadata_read_energy(const struct scan_parser *parser, const char *group, const char *name,
                          const char *default_unit, struct quantity *energy)
{
    read_quantity(parser, group, name, ENERGY_UNITS, default_unit, "keV", false, energy);
}

double metadata_get_length_unit(const char *name)
{
    return get_unit_size(LENGTH_UNITS, name);
}
