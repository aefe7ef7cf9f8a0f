#include "driver/driver.h"

#include "comm/comm.h"
#include "device/workspace.h"
#include "input/input.h"

#include <stdlib.h>

struct driver *driver_create(const struct context *context, bool is_resident, struct error *error)
{
    struct driver *driver = allocate_array(1, sizeof *driver, error);
    if (driver) {
        driver->context = context;
        driver->is_resident = is_resident;
    }
    return driver;
}

void driver_destroy(struct driver *driver)
{
    struct error unused;
    if (!driver)
        return;
    thread_join(&driver->warm_up_thread, &unused);
    input_close(driver->input);
    device_close(driver->device);
    free(driver->bindings);
    free(driver);
}

/* Always succeeds: driver_bind_device repeats a failed step and reports its error. */
static bool open_device(void *user_data, struct error *error)
{
    struct driver *driver = user_data;
    device_list_read(&driver->device_list);
    const struct device_entry *entry = device_list_choose(
        &driver->device_list, driver->warm_up_settings.type, &driver->warm_up_settings.select,
        comm_get_local_rank(driver->context->comm), error);
    driver->device = entry ? device_open(entry, error) : nullptr;
    return true;
}

void driver_warm_up(struct driver *driver, const struct job *job)
{
    struct error unused;
    if (driver->has_warmed_up)
        return;
    driver->has_warmed_up = true;
    driver->warm_up_settings = job->device;
    if (!thread_start(&driver->warm_up_thread, open_device, driver, &unused))
        open_device(driver, &unused);
}

static bool check_fft_library(const struct job *job, struct error *error)
{
    return fft_get_library_name(job->device.fft) ||
           fail(error, STATUS_INVALID,
                "device.fft: this build has no VkFFT; use clfft, or build again with libvkfft-dev");
}

bool driver_bind_device(struct driver *driver, const struct job *job, struct error *error)
{
    const struct comm *comm = driver->context->comm;
    driver_warm_up(driver, job);
    thread_join(&driver->warm_up_thread, error);
    free(driver->bindings);
    driver->bindings = bindings_create(comm, &driver->device_list, &job->device, error);
    if (!driver->bindings)
        return false;
    const struct device_entry *entry = &driver->bindings[comm_get_rank(comm)].device;
    if (!driver->device || device_get_entry(driver->device)->handle != entry->handle) {
        device_close(driver->device);
        driver->device = device_open(entry, error);
    }
    if (driver->tensor_build_failed && job->device.kernel == KERNEL_AUTO)
        for (size_t rank = 0; rank < comm_get_size(comm); rank++)
            driver->bindings[rank].device.traits.has_tensor_cores = false;
    if (driver->device)
        device_reset_traits(driver->device, &entry->traits);
    if (entry->traits.is_cpu && job->device.type == DEVICE_AUTO && job->device.select.count == 0)
        log_info(driver->context, "No GPU was found: running on the CPU%s.",
                 job->reconstruction.method == METHOD_DIRECT
                     ? ", where reconstruction.method: fourier is faster for wide scans"
                     : "");
    return comm_sync_error(comm, driver->device && check_fft_library(job, error), error);
}

bool driver_enable_kernel_fallback(struct driver *driver, const struct job *job,
                                   const struct error *error)
{
    if (error->status != STATUS_FAILED || job->device.kernel != KERNEL_AUTO ||
        driver->tensor_build_failed)
        return false;
    driver->tensor_build_failed =
        comm_allreduce_any(driver->context->comm,
                           driver->bindings && driver->device &&
                               device_has_build_failure(driver->device, "backproject_tensor.cl"));
    if (driver->tensor_build_failed)
        log_warning(driver->context,
                    "the tensor kernel failed to build, so all ranks restart with the portable "
                    "kernel; set device.kernel to local to skip this attempt. The cause: %s",
                    error->message);
    return driver->tensor_build_failed;
}
