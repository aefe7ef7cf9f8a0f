#include "cli/dry_run.h"

#include "base/text.h"
#include "driver/reconstruct.h"
#include "job/yaml_write.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void print_plan(const struct job_plan *plan, const struct driver *driver)
{
    const struct plan *pipeline = &plan->pipeline;
    const size_t slice_count = range_get_length(plan->grid.z);
    const size_t resumed_count = plan->output_state.resumed_slice_count;
    printf("plan:\n  state: %s\n", plan->output_state.is_complete ? "complete"
                                   : resumed_count                ? "partial"
                                                                  : "new");
    printf("  center: %s\n", format_number(plan->resolved.center).text);
    if (!isnan(plan->resolved.center_confidence))
        printf("  center_confidence: %.2f\n", plan->resolved.center_confidence);
    printf("  shape: [%zu, %zu, %zu]\n", slice_count, range_get_length(plan->grid.y),
           range_get_length(plan->grid.x));
    printf("  output_size: %s\n", format_bytes(plan->output_bytes).text);
    printf("  slabs: %zu\n", divide_up(slice_count - resumed_count, pipeline->slab_size));
    printf("  slices_per_slab: %zu\n  slices_per_batch: %zu\n", pipeline->slab_size,
           pipeline->batch_size);
    printf("  kernel: %s\n", plan->kernel_name);
    printf("  fft: %s\n", fft_get_library_name(plan->job.device.fft));
    printf("  device_memory: %s\n", format_bytes(pipeline->device_bytes).text);
    printf("  host_memory: %s\n", format_bytes(pipeline->host_bytes).text);
    printf("  host_memory_limit: %s\n  devices:\n", format_bytes(plan->host_budget).text);
    for (size_t rank = 0; rank < comm_get_size(driver->context->comm); rank++)
        printf("  - \"rank %zu on %s: %s\"\n", rank, driver->bindings[rank].host,
               driver->bindings[rank].device.name);
}

static bool print_job_and_plan(const struct job_plan *plan, const struct driver *driver,
                               struct error *error)
{
    char *yaml = job_to_yaml(&plan->job, error);
    if (!yaml)
        return false;
    fputs(yaml, stdout);
    free(yaml);
    print_plan(plan, driver);
    return true;
}

bool dry_run_print(struct driver *driver, const struct job *job, struct error *error)
{
    const struct comm *comm = driver->context->comm;
    struct job_plan plan;
    return driver_plan(driver, job, &plan, error) &&
           comm_sync_error(comm, !comm_is_root(comm) || print_job_and_plan(&plan, driver, error),
                           error);
}
