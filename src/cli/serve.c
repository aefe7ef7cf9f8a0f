#include "service/serve.h"
#include "cli/arguments.h"
#include "cli/launch.h"
#include "cli/mpi_runtime.h"
#include "cli/signals.h"
#include "comm/comm.h"

static bool run_serve_command(struct context *context, const struct arguments *arguments,
                              struct error *error)
{
    struct job defaults;
    job_set_defaults(&defaults);
    signals_start_monitor();
    if (!mpi_runtime_start(context, error))
        return false;
    launch_prepare_device(context);
    return comm_sync_error(context->comm, arguments_set_keys(arguments, &defaults, error), error) &&
           service_run(context, arguments->operand, &defaults, error);
}

const struct command serve_command = {
    .name = "serve",
    .summary = "stay resident and run the jobs placed in a spool directory",
    .details = "Runs this user's *.yaml files in SPOOL, oldest first, and moves each to done/ or "
               "failed/ with a JSON result beside it. The device keys replace those that a "
               "job leaves automatic. A signal stops it with status 75.",
    .operand = "SPOOL",
    .sections = SECTIONS("device"),
    .run = run_serve_command,
};
