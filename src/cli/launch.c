#include "cli/launch.h"

#include "base/host.h"
#include "cli/job_file.h"
#include "cli/mpi_runtime.h"
#include "cli/opencl_environment.h"
#include "comm/comm.h"

#include <unistd.h>

struct driver *launch_job(struct context *context, const struct arguments *arguments,
                          struct job *job, struct error *error)
{
    struct driver *driver =
        mpi_runtime_start(context, error) ? driver_create(context, false, error) : nullptr;
    const bool ok =
        driver && (!comm_is_root(context->comm) || job_file_read(context, arguments, job, error));
    if (!comm_sync_error(context->comm, ok, error)) {
        driver_destroy(driver);
        return nullptr;
    }
    comm_broadcast(context->comm, job, sizeof *job);
    return driver;
}

void launch_prepare_device(const struct context *context)
{
    const size_t online_count = (size_t)sysconf(_SC_NPROCESSORS_ONLN),
                 core_count = host_get_core_count();
    /* Two, on a large node, are one core's hardware threads. */
    const bool is_bound_to_one_core = core_count == 1 || (core_count == 2 && online_count > 4);
    if (mpi_runtime_has_launcher() && is_bound_to_one_core &&
        core_count * comm_get_local_size(context->comm) < online_count)
        log_warning(context,
                    "each rank is bound to one core, which slows reading and writing: start with "
                    "`mpirun --bind-to none`, or give Slurm --cpus-per-task");
    opencl_environment_set_defaults();
}
