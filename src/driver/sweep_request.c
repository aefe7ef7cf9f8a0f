#include "driver/sweep_request.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool sweep_supports_key(const struct key *key)
{
    const bool is_slice_choice =
        key->type == KEY_CHOICE &&
        (key_is_in_section(key, "preprocess") || key_is_in_section(key, "reconstruction"));
    /* A sweep opens and normalises its scan once. */
    return (key_is_one_number(key) || is_slice_choice) && !key->is_output_neutral &&
           !key->identifies_input && strcmp(key->name, "preprocess.normalize") != 0;
}

struct number_text sweep_format_value(const struct sweep_request *request, double value)
{
    if (!request->keywords)
        return format_number(value);
    struct number_text keyword;
    text_format(keyword.text, sizeof keyword.text, "%s", request->keywords[(size_t)value]);
    return keyword;
}

/* Removes the binary rounding error, so that three steps of 0.1 give 0.3. */
static double round_to_decimal(double value, double step)
{
    char text[128];
    text_format(text, sizeof text, "%.*f", (int)fmax(9 - floor(log10(step)), 0), value);
    return strtod(text, nullptr) + 0.0;
}

bool sweep_set_range(struct sweep_request *request, double first, double last, double step,
                     struct error *error)
{
    if (first > last)
        return fail(error, STATUS_INVALID, "--from %g is above --to %g", first, last);
    const double step_count = fmax(ceil((last - first) / step - 1e-6), first < last);
    if (step_count >= SWEEP_MAX_VALUES)
        return fail(error, STATUS_INVALID,
                    "%g to %g in steps of %g is %.0f values, and a sweep has at most %d: give a "
                    "larger --step",
                    first, last, step, step_count + 1, SWEEP_MAX_VALUES);
    request->count = (size_t)step_count + 1;
    for (size_t i = 0; i < request->count; i++)
        request->values[i] = round_to_decimal(first + (double)i * step, step);
    request->values[request->count - 1] = last;
    return true;
}
