#include "cli/launch.h"
#include "comm/comm.h"
#include "driver/reconstruct.h"
#include "job/number.h"

#include <stdio.h>

static bool run_center_command(struct context *context, const struct arguments *arguments,
                               struct error *error)
{
    struct job job;
    struct driver *driver = launch_job(context, arguments, &job, error);
    if (!driver)
        return false;
    struct resolved_params resolved;
    const bool ok = job_check(&job, error) && driver_find_center(driver, &job, &resolved, error);
    driver_destroy(driver);
    if (!ok || !comm_is_root(context->comm))
        return ok;

    log_info(context, "confidence: %.2f", resolved.center_confidence);
    if (job.geometry.tilt.state == SETTING_AUTO)
        log_info(context, "tilt: %s degrees", format_number(resolved.tilt).text);
    /* Exact, so that -c with this text gives the same volume as auto. */
    puts(format_number(resolved.center).text);
    return true;
}

const struct command center_command = {
    .name = "center",
    .summary = "find the centre of rotation",
    .details = "Prints the centre alone on standard output, whatever the job gives for it. The "
               "confidence, from 0 to 1, goes to standard error, and so does the tilt unless "
               "the job gives it.",
    .takes_job = true,
    .run = run_center_command,
};
