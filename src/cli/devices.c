#include "base/host.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/mpi_runtime.h"
#include "cli/opencl_environment.h"
#include "comm/comm.h"
#include "driver/driver.h"

#include <stdio.h>
#include <stdlib.h>

static void print_device_list(const struct device_list *device_list)
{
    printf("Devices on %s:\n", host_get_name().text);
    for (size_t i = 0; i < device_list->count; i++) {
        const struct device_entry *entry = &device_list->entries[i];
        printf(
            "  %zu:%zu  %s  %s, %s, %zu compute units%s (%s, driver %s)\n", entry->address.platform,
            entry->address.device, device_list_get_type_name(entry), entry->name,
            format_bytes(entry->traits.memory_bytes).text, entry->traits.compute_unit_count,
            entry->traits.has_tensor_cores ? ", tensor cores" : "", entry->platform, entry->driver);
    }
}

static void print_bindings(const struct comm *comm, const struct binding *by_rank)
{
    puts("Ranks:");
    for (size_t rank = 0; rank < comm_get_size(comm); rank++) {
        const struct device_entry *entry = &by_rank[rank].device;
        printf("  rank %zu on %s takes %zu:%zu  %s", rank, by_rank[rank].host,
               entry->address.platform, entry->address.device, entry->name);
        if (bindings_count_device_users(by_rank, comm_get_size(comm), rank) > 1)
            printf(", shared by %zu ranks",
                   bindings_count_device_users(by_rank, comm_get_size(comm), rank));
        putchar('\n');
    }
}

static bool list_devices(const struct comm *comm, const struct job_device *settings,
                         struct error *error)
{
    struct device_list device_list;
    opencl_environment_set_defaults();
    device_list_read(&device_list);
    if (comm_is_root(comm) && device_list.count > 0)
        print_device_list(&device_list);
    struct binding *by_rank = bindings_create(comm, &device_list, settings, error);
    if (!by_rank)
        return false;
    if (comm_is_root(comm))
        print_bindings(comm, by_rank);
    free(by_rank);
    return true;
}

static bool run_devices_command(struct context *context, const struct arguments *arguments,
                                struct error *error)
{
    struct job job;
    job_set_defaults(&job);
    return mpi_runtime_start(context, error) &&
           comm_sync_error(context->comm, arguments_set_keys(arguments, &job, error), error) &&
           list_devices(context->comm, &job.device, error);
}

const struct command devices_command = {
    .name = "devices",
    .summary = "list the OpenCL devices, and which rank would take which",
    .details = "Run it under the same launcher as the job.",
    .sections = SECTIONS("device"),
    .run = run_devices_command,
};
