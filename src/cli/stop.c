#include "cli/arguments.h"
#include "output/stop_request.h"

static bool run_stop_command(struct context *context, const struct arguments *arguments,
                             struct error *error)
{
    const char *output = arguments->operand;
    enum stop_result result;
    if (!stop_request_send(output, &result, error))
        return false;
    if (result == STOP_UNCONFIRMED)
        log_info(context,
                 "Requested a stop. The file system of %s has no locks, so it is unknown whether a "
                 "job is writing it.",
                 output);
    else if (result == STOP_JOB_COMPLETED)
        log_info(context, "The job has ended, and left no partial output beside %s.", output);
    else
        log_info(context, "The job has stopped: run it again to complete %s.", output);
    return true;
}

const struct command stop_command = {
    .name = "stop",
    .summary = "ask the job that writes OUT to record its progress and exit",
    .details = "Works under any launcher, from any host that can write to the directory of OUT. "
               "Waits until the job has released OUT. The job exits with status 75, and resumes "
               "when it is run again. If no job is writing OUT, this command exits with status 2.",
    .operand = "OUT",
    .is_local = true,
    .run = run_stop_command,
};
