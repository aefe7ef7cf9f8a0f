#include "service/submit.h"
#include "cli/job_file.h"

#include <stdio.h>

static bool run_submit_command(struct context *context, const struct arguments *arguments,
                               struct error *error)
{
    struct job job;
    char reply[PATH_MAX];
    if (!job_file_read(context, arguments, &job, error) || !job_check(&job, error) ||
        !service_submit(context, arguments->operand, &job, arguments_has(arguments, "wait"), reply,
                        error))
        return false;
    puts(reply);
    return true;
}

const struct command submit_command = {
    .name = "submit",
    .summary = "submit a job to the service of a spool directory",
    .details = "Checks the job, makes its paths absolute, renames it into SPOOL and prints its "
               "path there.",
    .operand = "SPOOL",
    .takes_job = true,
    .flags = FLAGS({.name = "wait",
                    .help = "wait for the job, print its output's path and exit with its status"}),
    .is_local = true,
    .run = run_submit_command,
};
