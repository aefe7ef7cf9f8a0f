#include "cli/arguments.h"
#include "cli/scan_report.h"

static bool run_inspect_command(struct context *context, const struct arguments *arguments,
                                struct error *error)
{
    struct job job;
    job_set_defaults(&job);
    if (!arguments->operand == !arguments_has(arguments, "input.file"))
        return fail(error, STATUS_INVALID, "name one scan, as in: tomolith inspect SCAN");
    return arguments_set_keys(arguments, &job, error) &&
           (!arguments->operand || job_set(&job, "input.file", arguments->operand, error)) &&
           scan_report(context, &job, arguments_has(arguments, "json"), error);
}

const struct command inspect_command = {
    .name = "inspect",
    .summary = "show what a scan holds, where, and what is missing",
    .details = "A scan that reconstruct would refuse is described as far as possible, with its "
               "problems. The input and geometry keys apply as they do in a job.",
    .operand = "[SCAN]",
    .sections = SECTIONS("input", "geometry"),
    .flags = FLAGS({"json", 0, nullptr, "Print one JSON object, for scripts."}),
    .is_local = true,
    .run = run_inspect_command,
};
