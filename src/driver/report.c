#include "driver/report.h"

#include "base/clock.h"
#include "input/input.h"

#include <stdlib.h>

enum { COUNT_REPAIRED, COUNT_CLAMPED, COUNT_OUTLIERS, COUNT_CLIPPED, COUNT_KINDS };
enum { TIMING_TOTAL, TIMING_CENTER, TIMING_READ, TIMING_WRITE, HOST_TIMING_KINDS };

struct statistics {
    struct named_number counts[COUNT_KINDS], timings[HOST_TIMING_KINDS + MAX_LABELS];
    struct pipeline_totals root_totals; /* rank 0 has the first slab of each round */
};

static void gather_statistics(struct statistics *statistics, const struct run *run,
                              const struct pipeline_totals *totals)
{
    static const char *const count_names[] = {"repaired_pixels", "clamped_pixels", "outlier_pixels",
                                              "clipped_voxels"};
    static const char *const timing_names[] = {"total", "center", "read", "write"};
    const struct comm *comm = run->context.comm;
    size_t counts[] = {totals->pixels.repaired, totals->pixels.clamped, totals->pixels.outliers,
                       totals->clipped_voxels};
    double seconds[] = {clock_get_seconds() - run->start_time, run->center_seconds,
                        totals->read_seconds, totals->write_seconds};
    comm_allreduce_sizes(comm, REDUCE_SUM, counts, COUNT_KINDS);
    comm_allreduce_doubles(comm, REDUCE_MAX, seconds, HOST_TIMING_KINDS);
    statistics->root_totals = *totals;
    comm_broadcast(comm, &statistics->root_totals, sizeof statistics->root_totals);

    for (size_t i = 0; i < COUNT_KINDS; i++)
        statistics->counts[i] = (struct named_number){count_names[i], (double)counts[i]};
    for (size_t i = 0; i < HOST_TIMING_KINDS; i++)
        statistics->timings[i] = (struct named_number){timing_names[i], seconds[i]};
    const struct device_times *device = &statistics->root_totals.device;
    for (size_t i = 0; i < device->count; i++)
        statistics->timings[HOST_TIMING_KINDS + i] =
            (struct named_number){device->stages[i].label, device->stages[i].seconds};
}

static void log_summary(const struct statistics *statistics, const struct run *run,
                        double finish_seconds)
{
    const struct context *context = &run->context;
    const struct named_number *counts = statistics->counts, *timings = statistics->timings;
    const struct pipeline_totals *root = &statistics->root_totals;
    const double *range = run->params.resolved.range;
    const double repaired = counts[COUNT_REPAIRED].value, clamped = counts[COUNT_CLAMPED].value;
    if (repaired + clamped + counts[COUNT_OUTLIERS].value > 0)
        log_info(context,
                 "Pixels: %.0f repaired, %.0f clamped at the dark, %.0f outliers replaced.",
                 repaired, clamped, counts[COUNT_OUTLIERS].value);
    if (counts[COUNT_CLIPPED].value > 0)
        log_info(context, "Voxels: %.0f clipped to the range %g to %g.",
                 counts[COUNT_CLIPPED].value, range[0], range[1]);
    log_info(context, "Done in %.2f s: centre %.2f, reading %.2f, writing %.2f, finishing %.2f.",
             clock_get_seconds() - run->start_time, timings[TIMING_CENTER].value,
             timings[TIMING_READ].value, timings[TIMING_WRITE].value, finish_seconds);
    if (root->slice_count > 0)
        log_info(context, "Device, ms per slice: %s.",
                 device_times_format(&root->device, root->slice_count).text);
}

bool report_finish_output(const struct run *run, const struct pipeline_totals *totals,
                          struct error *error)
{
    const struct binding *bindings = run->driver->bindings;
    const size_t rank_count = comm_get_size(run->context.comm);
    const double start = clock_get_seconds();
    const char **names = allocate_array(2 * rank_count, sizeof *names, error);
    bool ok = comm_sync_error(run->context.comm, names != nullptr, error) &&
              input_check_unchanged(run->driver->input, error);
    if (ok) {
        struct statistics statistics;
        gather_statistics(&statistics, run, totals);
        for (size_t rank = 0; rank < rank_count; rank++) {
            names[rank] = bindings[rank].host;
            names[rank_count + rank] = bindings[rank].device.name;
        }
        const struct output_report report = {
            .hosts = names,
            .devices = names + rank_count,
            .kernel = run_get_kernel_name(run),
            .fft_library = fft_get_library_name(run->job->device.fft),
            .timings = statistics.timings,
            .timing_count = HOST_TIMING_KINDS + statistics.root_totals.device.count,
            .counts = statistics.counts,
            .count_count = COUNT_KINDS};
        ok = output_finish(run->output, &report, error);
        if (ok)
            log_summary(&statistics, run, clock_get_seconds() - start);
    }
    free(names);
    return ok;
}
