#include "driver/reconstruct.h"

#include "cli/dry_run.h"
#include "cli/launch.h"
#include "cli/signals.h"
#include "comm/comm.h"

#include <stdio.h>

/* Not errors, so that one flag can switch a method off in a job that has its settings. */
static void warn_of_unused_keys(const struct context *context, const struct job *job)
{
    if (job->preprocess.phase.method == PHASE_NONE &&
        job->preprocess.phase.delta_beta.state == SETTING_GIVEN)
        log_warning(context,
                    "preprocess.phase.delta_beta has no effect unless preprocess.phase.method is "
                    "paganin");
    if (job->output.dtype == VOXEL_FLOAT32 && job->output.range.state == SETTING_GIVEN)
        log_warning(context, "output.range has no effect unless output.dtype is uint16 or uint8");
}

static bool reconstruct_and_report(struct driver *driver, const struct job *job,
                                   struct error *error)
{
    const struct context *context = driver->context;
    struct job_result result;
    if (!driver_reconstruct(driver, job, &result, error))
        return false;
    if (result.was_complete)
        log_info(context, "%s already holds this job: nothing to do.", result.output_path);
    if (comm_is_root(context->comm))
        puts(result.output_path);
    return true;
}

static bool run_reconstruct_command(struct context *context, const struct arguments *arguments,
                                    struct error *error)
{
    const bool is_dry_run = arguments_has(arguments, "dry-run");
    if (!is_dry_run)
        signals_start_monitor();
    struct job job;
    struct driver *driver = launch_job(context, arguments, &job, error);
    if (!driver)
        return false;
    bool ok = job_check(&job, error);
    if (ok) {
        launch_prepare_device(context);
        warn_of_unused_keys(context, &job);
        ok = is_dry_run ? dry_run_print(driver, &job, error)
                        : reconstruct_and_report(driver, &job, error);
    }
    driver_destroy(driver);
    return ok;
}

const struct command reconstruct_command = {
    .name = "reconstruct",
    .summary = "turn a scan into a volume",
    .details =
        "Prints the output's path. Flags override the job file. An earlier output can replace "
        "JOB.yaml: its stored job is rerun, without its output.file, output.overwrite "
        "and device.* keys.",
    .takes_job = true,
    .flags = FLAGS(
        {.name = "dry-run", .help = "Prints the resolved job and the plan, and writes nothing."}),
    .run = run_reconstruct_command,
};
