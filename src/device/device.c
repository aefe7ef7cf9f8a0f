#include "device/device.h"

#include "base/memory.h"
#include "device/internal.h"

#include <stdlib.h>
#include <string.h>

struct device *device_open(const struct device_entry *entry, struct error *error)
{
    struct device *device = allocate_array(1, sizeof *device, error);
    if (!device)
        return nullptr;
    device->entry = *entry;
    device->id = entry->handle;
    pthread_mutex_init(&device->pinned_cache_lock, nullptr);

    cl_int code;
    device->context = clCreateContext(nullptr, 1, &device->id, nullptr, nullptr, &code);
    for (size_t i = 0; i < QUEUE_ROLE_COUNT && code == CL_SUCCESS; i++)
        device->queues[i] = clCreateCommandQueue(
            device->context, device->id, i == QUEUE_COMPUTE ? CL_QUEUE_PROFILING_ENABLE : 0, &code);
    if (opencl_check(code, "open the device", error))
        return device;
    error_add_context(error, "%s", entry->name);
    device_close(device);
    return nullptr;
}

void device_close(struct device *device)
{
    if (!device)
        return;
    pinned_cache_clear(device);
    fft_plan_cache_clear(device);
    program_cache_clear(device);
    for (size_t i = 0; i < QUEUE_ROLE_COUNT; i++)
        if (device->queues[i])
            clReleaseCommandQueue(device->queues[i]);
    if (device->context)
        clReleaseContext(device->context);
    pthread_mutex_destroy(&device->pinned_cache_lock);
    free(device);
}

const struct device_entry *device_get_entry(const struct device *device)
{
    return &device->entry;
}

void device_reset_traits(struct device *device, const struct device_traits *traits)
{
    device->entry.traits = *traits;
    device->failed_program[0] = '\0';
}

bool device_has_build_failure(const struct device *device, const char *source_file)
{
    return strstr(device->failed_program, source_file) != nullptr;
}
