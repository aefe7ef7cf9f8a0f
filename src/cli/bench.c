#include "bench/stage_benchmark.h"
#include "bench/transfer_benchmark.h"
#include "bench/write_benchmark.h"
#include "cli/arguments.h"
#include "cli/launch.h"
#include "cli/mpi_runtime.h"
#include "comm/comm.h"
#include "driver/driver.h"
#include "reconstruct/method_registry.h"

#include <stdio.h>

struct bench_options {
    struct benchmark_shape shape; /* a row_count of 0 selects the device's default */
    const char *directory;
    size_t storage_bytes; /* 0 skips the write benchmarks */
};

static bool read_flags(const struct arguments *arguments, struct bench_options *options,
                       struct error *error)
{
    const char *directory = arguments_get_text(arguments, "folder");
    double gigabytes = 2;
    *options = (struct bench_options){.shape.column_count = 2048,
                                      .directory = directory ? directory : "."};
    if (!arguments_get_count(arguments, "size", 16, SCAN_MAX_COLUMNS, &options->shape.column_count,
                             error))
        return false;
    options->shape.projection_count = options->shape.column_count;
    const bool ok = arguments_get_count(arguments, "angles", 2, SCAN_MAX_FRAMES,
                                        &options->shape.projection_count, error) &&
                    arguments_get_count(arguments, "rows", 1, SCAN_MAX_ROWS,
                                        &options->shape.row_count, error) &&
                    arguments_get_number(arguments, "gigabytes", 0, 1e6, &gigabytes, error);
    options->storage_bytes = (size_t)(gigabytes * 1e9);
    return ok;
}

static bool print_stage_times(struct device *device, struct job job, enum method_kind method,
                              struct benchmark_shape shape, struct error *error)
{
    job.reconstruction.method = method;
    const char *kernel_name =
        method_from_job(&job)->get_kernel_name(&job, &device_get_entry(device)->traits, error);
    struct device_times times;
    if (!kernel_name || !stage_benchmark_run(device, &job, shape, &times, error))
        return false;
    printf("%s (%s), ms per slice: %s\n", method == METHOD_DIRECT ? "direct" : "fourier",
           kernel_name, device_times_format(&times, shape.row_count).text);
    return true;
}

static bool print_device_rates(struct device *device, const struct job *job,
                               struct benchmark_shape shape, struct error *error)
{
    const struct device_entry *entry = device_get_entry(device);
    if (shape.row_count == 0)
        shape.row_count = entry->traits.is_cpu ? 16 : 256;
    printf("%s, %s; %zu angles of %zu x %zu\n", entry->name, fft_get_library_name(job->device.fft),
           shape.projection_count, shape.row_count, shape.column_count);
    struct transfer_rates rates;
    if (!print_stage_times(device, *job, METHOD_DIRECT, shape, error) ||
        !print_stage_times(device, *job, METHOD_FOURIER, shape, error) ||
        !transfer_benchmark_run(device, &rates, error))
        return false;
    printf("pinned transfer, GB/s: up %.1f, down %.1f\n", rates.upload / 1e9, rates.download / 1e9);
    return true;
}

static void print_write_rate(const struct context *context, const char *name,
                             struct write_benchmark result)
{
    if (comm_is_root(context->comm))
        printf("%s write, GB/s: %.2f (%s in %.2f s)\n", name,
               (double)result.bytes / result.seconds / 1e9, format_bytes(result.bytes).text,
               result.seconds);
}

/* Collective. */
static bool run_benchmarks(struct driver *driver, const struct job *job,
                           const struct bench_options *options, struct error *error)
{
    const struct context *context = driver->context;
    if (!driver_bind_device(driver, job, error))
        return false;
    const bool ok = !comm_is_root(context->comm) ||
                    print_device_rates(driver->device, job, options->shape, error);
    if (!comm_sync_error(context->comm, ok, error))
        return false;
    if (options->storage_bytes == 0)
        return true;
    struct write_benchmark result;
    if (!write_benchmark_run_collective(context, options->directory, options->storage_bytes,
                                        &result, error))
        return false;
    print_write_rate(context, "collective", result);
    if (!write_benchmark_run_parallel(context, options->directory, options->storage_bytes, &result,
                                      error))
        return false;
    print_write_rate(context, "parallel", result);
    return true;
}

static bool run_bench_command(struct context *context, const struct arguments *arguments,
                              struct error *error)
{
    struct job job;
    struct bench_options options;
    job_set_defaults(&job);
    struct driver *driver =
        mpi_runtime_start(context, error) ? driver_create(context, false, error) : nullptr;
    launch_prepare_device(context);
    const bool ready = driver && arguments_set_keys(arguments, &job, error) &&
                       read_flags(arguments, &options, error);
    const bool ok = comm_sync_error(context->comm, ready, error) &&
                    (run_benchmarks(driver, &job, &options, error) ||
                     (driver_enable_kernel_fallback(driver, &job, error) &&
                      run_benchmarks(driver, &job, &options, error)));
    driver_destroy(driver);
    return ok;
}

const struct command bench_command = {
    .name = "bench",
    .summary = "time each stage, and this machine's transfer and storage bandwidth",
    .details =
        "Rank 0 times both methods on generated frames. All ranks write to the directory, as "
        "a job would, and remove what they wrote.",
    .sections = SECTIONS("preprocess", "reconstruction", "device"),
    .flags =
        FLAGS({"size", 0, "N", "detector columns (default 2048)"},
              {"angles", 0, "A", "projections (default: as many as columns)"},
              {"rows", 0, "R", "detector rows (default 256 on a GPU, 16 on a CPU)"},
              {"folder", 0, "DIRECTORY", "where to time writing (default: the working directory)"},
              {"gigabytes", 0, "G", "how much to write; 0 for nothing (default 2)"}),
    .run = run_bench_command,
};
