#include "job/number.h"

#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char BYTE_PREFIXES[] = "KMGT";

/* G and GiB are 2^30, as in Slurm; GB is 10^9. 0 for anything else. */
static double parse_byte_unit(const char *unit)
{
    unit += strspn(unit, " ");
    if (!*unit || strcasecmp(unit, "B") == 0)
        return 1;
    const char *prefix = strchr(BYTE_PREFIXES, toupper((unsigned char)*unit));
    if (!prefix)
        return 0;
    const double power = (double)(prefix - BYTE_PREFIXES + 1);
    if (!unit[1] || strcasecmp(unit + 1, "iB") == 0)
        return pow(1024, power);
    return strcasecmp(unit + 1, "B") == 0 ? pow(1000, power) : 0;
}

static bool fail_invalid_number(const char *text, const char *suffix,
                                const struct number_rule *rule, struct error *error)
{
    if (suffix[0] == ',' && isdigit((unsigned char)suffix[1]))
        return fail(error, STATUS_INVALID,
                    "'%.80s' has a comma; write one number, with a decimal point rather than a "
                    "decimal comma, and no thousands separator",
                    text);
    if (rule->is_byte_size)
        return fail(error, STATUS_INVALID, "'%.80s' is not a size such as 8G or 512M", text);
    if (suffix != text && *suffix)
        return fail(error, STATUS_INVALID,
                    "'%.80s' is not a plain number: it is followed by '%.80s'", text, suffix);
    return fail(error, STATUS_INVALID, "'%.80s' is not a number", text);
}

static bool check_limits(const char *text, double value, const struct number_rule *rule,
                         struct error *error)
{
    if (rule->is_integer && value != floor(value))
        return fail(error, STATUS_INVALID, "%.80s is not an integer", text);
    if (value < rule->minimum || (rule->excludes_minimum && value == rule->minimum))
        return fail(error, STATUS_INVALID, "%.80s is too small: it must be %s %s", text,
                    rule->excludes_minimum ? "above" : "at least",
                    format_number(rule->minimum).text);
    if (value > rule->maximum)
        return fail(error, STATUS_INVALID, "%.80s is too large: it must be at most %s", text,
                    format_number(rule->maximum).text);
    return true;
}

bool number_parse(const char *text, const struct number_rule *rule, double *value,
                  struct error *error)
{
    char *suffix;
    double number = strtod(text, &suffix);
    /* strtod also reads hexadecimal, inf and nan. */
    if (suffix > text + strspn(text, " +-.0123456789eE"))
        return fail_invalid_number(text, text, rule, error);
    const double unit = rule->is_byte_size ? parse_byte_unit(suffix) : !*suffix;
    if (suffix == text || unit == 0)
        return fail_invalid_number(text, suffix, rule, error);
    if (rule->is_byte_size)
        number = floor(number * unit);
    if (!check_limits(text, number, rule, error))
        return false;
    *value = number + 0.0; /* no negative zero */
    return true;
}

struct number_text number_format_byte_size(double bytes)
{
    size_t prefix_count = 0;
    for (; BYTE_PREFIXES[prefix_count] && fmod(bytes, 1024) == 0; prefix_count++)
        bytes /= 1024;
    struct number_text result = format_number(bytes);
    if (prefix_count > 0)
        text_append(result.text, sizeof result.text, "%c", BYTE_PREFIXES[prefix_count - 1]);
    return result;
}
