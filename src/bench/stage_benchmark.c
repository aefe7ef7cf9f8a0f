#include "bench/stage_benchmark.h"

#include "base/random.h"
#include "device/device.h"
#include "pipeline/scheduler.h"
#include "reconstruct/method_registry.h"
#include "scan/memory_source.h"

#include <math.h>
#include <stdlib.h>

constexpr int CALIBRATION_FRAME_COUNT = 10;

struct noise_scan {
    struct scan scan;
    double *angles, *flat_positions;
    size_t flat_group_end;
    uint16_t *samples[STACK_KINDS];
    struct memory_source memory;
};

/* Noise, because a device can run faster on constant data. Each frame starts one row after the
 * previous one, so that a stack takes little more memory than one frame and one sinogram. */
static bool generate_stack(struct noise_scan *noise, enum stack_kind stack, struct error *error)
{
    static const unsigned levels[] = {
        [STACK_DARKS] = 100, [STACK_FLATS] = 40000, [STACK_PROJECTIONS] = 20000};
    const struct scan *scan = &noise->scan;
    const size_t count = (scan->stacks[stack].frame_count + scan->row_count) * scan->column_count;
    uint16_t *samples = allocate_array(count, sizeof *samples, error);
    for (size_t i = 0; samples && i < count; i++)
        samples[i] = (uint16_t)(levels[stack] + random_get_bits(stack, i) % (levels[stack] / 32));
    noise->samples[stack] = samples;
    noise->memory.stacks[stack] = (struct frame_array){samples, scan_get_row_bytes(scan, stack)};
    return samples != nullptr;
}

/* Call destroy_noise_scan whatever it returns. */
static bool create_noise_scan(struct noise_scan *noise, struct benchmark_shape shape,
                              struct error *error)
{
    const size_t count = shape.projection_count;
    *noise = (struct noise_scan){.angles = allocate_array(count, sizeof(double), error),
                                 .flat_positions = allocate_array(count, sizeof(double), error),
                                 .flat_group_end = CALIBRATION_FRAME_COUNT,
                                 .memory.scan = &noise->scan};
    noise->scan = (struct scan){.row_count = shape.row_count,
                                .column_count = shape.column_count,
                                .stacks = {{CALIBRATION_FRAME_COUNT, DTYPE_UINT16},
                                           {CALIBRATION_FRAME_COUNT, DTYPE_UINT16},
                                           {count, DTYPE_UINT16}},
                                .angles = noise->angles,
                                .flat_position = noise->flat_positions,
                                .flat_group_count = 1,
                                .flat_group_end = &noise->flat_group_end,
                                .flat_exposure = 1,
                                .pixel_size.value = 1,
                                .energy.value = 20,
                                .distance.value = 100};
    bool ok = noise->angles && noise->flat_positions;
    for (size_t i = 0; ok && i < count; i++)
        noise->angles[i] = M_PI * (double)i / (double)count;
    for (enum stack_kind stack = 0; ok && stack < STACK_KINDS; stack++)
        ok = generate_stack(noise, stack, error);
    return ok;
}

static void destroy_noise_scan(struct noise_scan *noise)
{
    free(noise->angles);
    free(noise->flat_positions);
    for (enum stack_kind stack = 0; stack < STACK_KINDS; stack++)
        free(noise->samples[stack]);
}

static bool discard_slab(void *, const struct slab *slab, struct error *)
{
    slab_release(slab);
    return true;
}

static bool is_always_cancelled(void *)
{
    return true;
}

static bool time_pipeline(struct device *device, const struct frame_source *source,
                          const struct recon_params *params, struct device_times *times,
                          struct error *error)
{
    struct stage_list stages = stage_list_get_default();
    struct context context = {.is_cancelled = is_always_cancelled};
    const struct pipeline_setup setup = {
        .context = &context,
        .device = device,
        .source = source,
        .stages = &stages,
        .method = method_from_job(params->job),
        .params = params,
        .selection = slice_selection_from_grid(&params->geometry.grid),
        .device_bytes = device_get_entry(device)->traits.memory_bytes / 2,
        .host_bytes = SIZE_MAX};
    const struct slab_sink sink = {.max_in_flight = 1, .write = discard_slab};
    /* Some drivers compile a kernel at its first launch, so a run that is cancelled after its first
     * slab precedes the timed run, with the same plan. */
    bool ok = pipeline_run(&setup, &sink, &(struct pipeline_totals){}, error) ||
              error->status == STATUS_STOPPED;
    context.is_cancelled = nullptr;
    struct pipeline_totals totals = {};
    ok = ok && pipeline_run(&setup, &sink, &totals, error);
    *times = totals.device;
    stage_list_destroy(&stages);
    return ok;
}

bool stage_benchmark_run(struct device *device, const struct job *job, struct benchmark_shape shape,
                         struct device_times *times, struct error *error)
{
    const struct resolved_params resolved = {.center = (double)shape.column_count / 2 - 0.25,
                                             .range = {0, 1}};
    struct noise_scan noise;
    struct recon_params params = {};
    bool ok = create_noise_scan(&noise, shape, error) &&
              recon_params_create(&params, job, &noise.scan, &resolved, nullptr, error);
    if (ok) {
        const struct frame_source source = memory_source_get_frame_source(&noise.memory);
        ok = time_pipeline(device, &source, &params, times, error);
    }
    recon_params_destroy(&params);
    destroy_noise_scan(&noise);
    return ok;
}
