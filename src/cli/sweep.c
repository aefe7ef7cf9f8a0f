#include "driver/sweep.h"

#include "base/text.h"
#include "cli/launch.h"
#include "cli/signals.h"
#include "comm/comm.h"
#include "job/number.h"
#include "job/value.h"
#include "scan/scan.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

constexpr double MAX_VALUE = 1e30;

static bool read_key(const struct arguments *arguments, struct sweep_request *request,
                     struct error *error)
{
    const char *name = arguments_get_text(arguments, "key");
    const struct key *key = key_find(name ? name : SWEEP_CENTER_KEY);
    if (!key)
        return fail(error, STATUS_INVALID, "--key: unknown key %.80s; the nearest is %s", name,
                    key_find_nearest(name)->name);
    if (!sweep_supports_key(key))
        return fail(error, STATUS_INVALID,
                    "--key: %s cannot be swept; give a number or a choice that changes the slices "
                    "of an open scan, such as geometry.tilt or preprocess.stripes",
                    key->name);
    request->key = key->name;
    request->keywords = key->type == KEY_CHOICE ? key->keywords : nullptr;
    return true;
}

static bool append_value(const char *text, struct sweep_request *request, struct error *error)
{
    if (request->count == SWEEP_MAX_VALUES)
        return fail(error, STATUS_INVALID, "a sweep has at most %d values", SWEEP_MAX_VALUES);
    double *value = &request->values[request->count++];
    if (!request->keywords)
        return number_parse(
            text, &(struct number_rule){.minimum = -MAX_VALUE, .maximum = MAX_VALUE}, value, error);
    unsigned index;
    if (!value_parse_keyword(key_find(request->key), text, &index, error))
        return false;
    *value = index;
    return true;
}

static bool read_list(const char *text, struct sweep_request *request, struct error *error)
{
    char *copy = text_copy(text, error), *rest = copy;
    bool ok = copy != nullptr;
    while (ok && rest)
        ok = append_value(strsep(&rest, ","), request, error);
    free(copy);
    return ok || fail_with_context(error, "--values");
}

static bool read_values(const struct arguments *arguments, struct sweep_request *request,
                        struct error *error)
{
    const bool has_from = arguments_has(arguments, "from"), has_to = arguments_has(arguments, "to");
    const bool has_step = arguments_has(arguments, "step");
    const bool is_center_sweep = strcmp(request->key, SWEEP_CENTER_KEY) == 0;
    if (arguments_has(arguments, "values"))
        return has_from || has_to || has_step
                   ? fail(error, STATUS_INVALID, "give either --values, or --from, --to and --step")
                   : read_list(arguments_get_text(arguments, "values"), request, error);
    if (request->keywords)
        return fail(error, STATUS_INVALID, "--key %s needs --values, from %s", request->key,
                    key_get_syntax(key_find(request->key)).text);
    if (has_from != has_to)
        return fail(error, STATUS_INVALID, "--from and --to must be given together");
    if (!is_center_sweep && !(has_from && has_step))
        return fail(error, STATUS_INVALID, "--key needs --values, or --from, --to and --step");
    double first = 0, last = 0;
    if (!arguments_get_number(arguments, "from", -MAX_VALUE, MAX_VALUE, &first, error) ||
        !arguments_get_number(arguments, "to", -MAX_VALUE, MAX_VALUE, &last, error) ||
        !arguments_get_number(arguments, "step", 1e-9, MAX_VALUE, &request->step, error))
        return false;
    return !has_from || sweep_set_range(request, first, last,
                                        has_step ? request->step : SWEEP_DEFAULT_STEP, error);
}

static bool read_request(const struct arguments *arguments, struct sweep_request *request,
                         struct error *error)
{
    size_t row = 0;
    if (!read_key(arguments, request, error) || !read_values(arguments, request, error) ||
        !arguments_get_count(arguments, "row", 0, SCAN_MAX_ROWS, &row, error))
        return false;
    if (arguments_has(arguments, "row"))
        request->row = (struct setting){.state = SETTING_GIVEN, .value = (double)row};
    return true;
}

/* The job's output is its volume's, which a sweep must never replace. */
static bool set_sweep_output(const struct arguments *arguments, struct job *job,
                             struct error *error)
{
    struct job defaults;
    job_set_defaults(&defaults);
    job->output = defaults.output;
    static const char *const flags[] = {"output.file", "output.overwrite", "output.layout"};
    bool ok = job_set(job, "output.file", "{scan}_sweep.h5", error);
    for (size_t i = 0; ok && i < COUNT_OF(flags); i++)
        ok = !arguments_has(arguments, flags[i]) ||
             job_set(job, flags[i], arguments_get_text(arguments, flags[i]), error);
    return ok;
}

static bool run_sweep_command(struct context *context, const struct arguments *arguments,
                              struct error *error)
{
    struct sweep_request request = {};
    if (!read_request(arguments, &request, error))
        return false;
    signals_start_monitor();
    struct job job;
    struct driver *driver = launch_job(context, arguments, &job, error);
    if (!driver)
        return false;
    const bool has_output =
        comm_sync_error(context->comm, set_sweep_output(arguments, &job, error), error);
    comm_broadcast(context->comm, &job.output, sizeof job.output);
    launch_prepare_device(context);
    struct sweep_result result;
    const bool ok = has_output && driver_sweep(driver, &job, &request, &result, error);
    driver_destroy(driver);
    if (!ok || !comm_is_root(context->comm))
        return ok;
    if (isnan(result.sharpest_value))
        log_info(context, "%s already holds this sweep.", result.output_path);
    else
        log_info(context, "sharpest: %s %s; compare them in %s", request.key,
                 sweep_format_value(&request, result.sharpest_value).text, result.image_path);
    puts(result.output_path);
    return true;
}

const struct command sweep_command = {
    .name = "sweep",
    .summary = "reconstruct one row at many centres, or at many values of another key",
    .details = "Writes the slices with their labels and sharpness scores, and beside them a PNG of "
               "magnified crops with the sharpest marked. Prints the output's path: -o, or else "
               "{scan}_sweep.h5. Of the other output.* keys, only the flags --output.overwrite "
               "and --output.layout count. Without a range, it goes 20 steps either way from the "
               "job's centre.",
    .takes_job = true,
    .flags = FLAGS(
        {.name = "from", .value = "A", .help = "The first value."},
        {.name = "to", .value = "B", .help = "The last value."},
        {.name = "step", .value = "S", .help = "Between values; half a pixel for centres."},
        {.name = "values", .value = "A,B,...", .help = "The numbers or words, instead of a range."},
        {.name = "key", .value = "KEY", .help = "The key to sweep, instead of geometry.center."},
        {.name = "row",
         .value = "R",
         .help = "The detector row; by default the middle of input.rows, or for geometry.tilt a "
                 "quarter of the way down."}),
    .run = run_sweep_command,
};
