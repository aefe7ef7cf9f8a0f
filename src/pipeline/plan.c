#include "pipeline/plan.h"

#include "pipeline/compute_state.h"

/* Pinning costs 0.4 s for each GiB, so the rings are small. */
constexpr size_t BLOCK_BYTES = 32 * MEBIBYTE;
constexpr size_t CHUNK_RING_BYTES = GIBIBYTE;
constexpr size_t SERIAL_CHUNK_BYTES = 32 * MEBIBYTE;
constexpr size_t CONCURRENT_CHUNK_BYTES = 16 * MEBIBYTE;
constexpr int MIN_RING_LENGTH = 2;

/* Samples in a batch: enough to amortise launches and to read long runs, at a low latency. */
constexpr size_t GPU_BATCH_SAMPLES = (size_t)1 << 28;
constexpr size_t CPU_BATCH_SAMPLES = (size_t)1 << 22;
constexpr int MAX_AUTOMATIC_BATCH_SIZE = 256;

/* Margins that a slab of this many slices amortises do not enlarge the slab beyond a batch. */
constexpr int NEGLIGIBLE_SLAB_SIZE = 8;

static struct range get_frames(const struct scan *scan, struct footprint footprint,
                               enum stack_kind stack)
{
    return stack == STACK_PROJECTIONS ? footprint.projections
                                      : (struct range){0, scan->stacks[stack].frame_count};
}

static size_t count_stack_blocks(const struct plan *plan, const struct scan *scan,
                                 struct footprint footprint, enum stack_kind stack)
{
    return divide_up(range_get_length(get_frames(scan, footprint, stack)),
                     plan->limits.block_frame_count);
}

size_t plan_count_blocks(const struct plan *plan, const struct scan *scan,
                         struct footprint footprint)
{
    size_t count = 0;
    for (enum stack_kind stack = 0; stack < STACK_KINDS; stack++)
        count += count_stack_blocks(plan, scan, footprint, stack);
    return count;
}

struct frame_region plan_get_block(const struct plan *plan, const struct scan *scan,
                                   struct footprint footprint, size_t index)
{
    enum stack_kind stack = 0;
    for (; index >= count_stack_blocks(plan, scan, footprint, stack); stack++)
        index -= count_stack_blocks(plan, scan, footprint, stack);
    const struct range frames =
        range_get_part(get_frames(scan, footprint, stack), plan->limits.block_frame_count, index);
    return (struct frame_region){stack, index_list_from_range(frames), footprint.rows};
}

static size_t apply_optional_limit(size_t value, size_t limit)
{
    return limit > 0 ? size_min(value, limit) : value;
}

static size_t get_preferred_batch_size(const struct recon_params *params,
                                       const struct device_traits *traits,
                                       struct batch_preference preference)
{
    if (params->job->device.batch.state == SETTING_GIVEN)
        return (size_t)params->job->device.batch.value;
    const size_t slice_samples =
        size_max(volume_grid_get_slice_voxels(&params->geometry.grid),
                 params->geometry.projection_count * params->geometry.column_count);
    const size_t size = (traits->is_cpu ? CPU_BATCH_SAMPLES : GPU_BATCH_SAMPLES) / slice_samples;
    return size_min(size_max(size / preference.multiple * preference.multiple, preference.min_size),
                    MAX_AUTOMATIC_BATCH_SIZE);
}

/* A slab of at least this many slices reads mostly its own detector rows, not margins. */
static size_t get_min_efficient_slab_size(const struct pipeline_setup *setup)
{
    const struct geometry *geometry = &setup->params->geometry;
    const size_t slice_count = geometry->grid.slice_count;
    const struct range middle = {slice_count / 2, slice_count / 2 + 1};
    const struct range rows = preprocess_get_footprint(setup->stages, setup->params, middle).rows;
    const size_t margin_slice_count =
        range_get_length(rows) / range_get_length(geometry_get_detector_rows(geometry, middle)) - 1;
    return size_min(round_up_to_power_of_two(2 * margin_slice_count), slice_count);
}

static void set_preferred_sizes(struct plan *plan, const struct pipeline_setup *setup,
                                const struct plan_target *target)
{
    const struct slice_selection *selection = &setup->selection;
    const bool is_range = index_list_is_range(selection->slices);
    const size_t rank_output_count =
        size_max(divide_up(range_get_length(selection->outputs), target->rank_count), 1);
    const struct batch_preference preference = setup->method->get_batch_preference(
        setup->params, selection, rank_output_count, target->traits);
    const size_t batch_size =
        is_range || index_list_is_constant(selection->slices)
            ? get_preferred_batch_size(setup->params, target->traits, preference)
            : 1;
    const size_t efficient_size = get_min_efficient_slab_size(setup);
    const size_t slab_size = is_range && efficient_size > NEGLIGIBLE_SLAB_SIZE
                                 ? round_up(efficient_size, batch_size)
                                 : batch_size;
    /* The same number of rounds in equal slabs, so that no rank is idle in the last round. */
    const size_t balanced_size =
        divide_up(rank_output_count, divide_up(rank_output_count, slab_size));
    plan->slab_size = apply_optional_limit(size_min(size_min(slab_size, rank_output_count),
                                                    round_up(balanced_size, preference.multiple)),
                                           setup->max_slab_size);
    plan->batch_size = size_min(batch_size, plan->slab_size);
}

/* Over slabs that start at any output, since the ranks may agree on a smaller slab size. Returns
 * the longest range of projections. */
static struct range find_max_footprint(struct plan *plan, const struct pipeline_setup *setup)
{
    const struct range outputs = setup->selection.outputs;
    struct preprocess_limits *limits = &plan->limits;
    struct range projections = {};
    limits->row_count = limits->detector_row_count = 1;
    for (size_t first = outputs.first; first < outputs.end; first++) {
        const struct range slab = {first, size_min(first + plan->slab_size, outputs.end)};
        const struct range rows = pipeline_setup_get_sinogram_footprint(setup, slab).rows;
        const struct footprint input = pipeline_setup_get_input_footprint(setup, slab);
        limits->row_count = size_max(limits->row_count, range_get_length(rows));
        limits->detector_row_count =
            size_max(limits->detector_row_count, range_get_length(input.rows));
        if (range_get_length(input.projections) > range_get_length(projections))
            projections = input.projections;
    }
    return projections;
}

static void size_blocks(struct plan *plan, const struct pipeline_setup *setup,
                        size_t buffer_divisor)
{
    const struct scan *scan = setup->params->scan;
    const struct footprint footprint = {.projections = find_max_footprint(plan, setup)};
    size_t row_bytes = 1, max_frame_count = 1;
    for (enum stack_kind stack = 0; stack < STACK_KINDS; stack++) {
        if (scan->stacks[stack].frame_count > 0)
            row_bytes = size_max(row_bytes, scan_get_row_bytes(scan, stack));
        max_frame_count =
            size_max(max_frame_count, range_get_length(get_frames(scan, footprint, stack)));
    }
    const size_t frame_bytes = plan->limits.detector_row_count * row_bytes;
    plan->limits.block_frame_count =
        size_clamp(BLOCK_BYTES / buffer_divisor / frame_bytes, 1,
                   apply_optional_limit(max_frame_count, setup->max_block_frame_count));
    plan->block_bytes = plan->limits.block_frame_count * frame_bytes;
    /* All blocks of a slab can then be uploaded while the previous slab is reconstructed. */
    plan->device_block_count =
        size_max(plan_count_blocks(plan, scan, footprint) / buffer_divisor, MIN_RING_LENGTH);
}

static void size_chunks(struct plan *plan, const struct pipeline_setup *setup, size_t max_in_flight,
                        size_t buffer_divisor)
{
    const size_t slice_bytes = recon_params_get_slice_bytes(setup->params);
    const size_t output_count = range_get_length(setup->selection.outputs);
    const size_t preferred_bytes =
        (max_in_flight > 1 ? CONCURRENT_CHUNK_BYTES : SERIAL_CHUNK_BYTES) / buffer_divisor;
    plan->chunk_size =
        size_clamp(preferred_bytes / slice_bytes, 1, divide_up(plan->batch_size, max_in_flight));
    const size_t preferred_count =
        size_min(max_in_flight + 2, divide_up(output_count, plan->chunk_size));
    const size_t max_count = CHUNK_RING_BYTES / buffer_divisor / (plan->chunk_size * slice_bytes);
    plan->host_chunk_count = size_max(size_min(preferred_count, max_count), MIN_RING_LENGTH);
}

/* Completes the plan for its slab and batch sizes. `buffer_divisor` shrinks the buffers whose size
 * affects only speed. */
static bool size_buffers(struct plan *plan, const struct pipeline_setup *setup,
                         const struct plan_target *target, size_t buffer_divisor, bool *fits,
                         struct error *error)
{
    size_blocks(plan, setup, buffer_divisor);
    size_chunks(plan, setup, target->max_in_flight, buffer_divisor);

    struct workspace *workspace = workspace_create_sizing(target->traits, error);
    if (!workspace)
        return false;
    compute_state_create(workspace, setup, &plan->limits, plan->batch_size);
    const struct workspace_size size = workspace_get_size(workspace);
    const bool ok = workspace_check(workspace, error);
    workspace_destroy(workspace);

    const struct frame_source *source = setup->source;
    const size_t prefetch_bytes =
        source->get_prefetch_bytes
            ? source->get_prefetch_bytes(source->state, plan->limits.detector_row_count)
            : 0;
    const size_t chunk_bytes = plan->chunk_size * recon_params_get_slice_bytes(setup->params);
    plan->device_bytes = size.total_bytes + plan->device_block_count * plan->block_bytes;
    plan->host_bytes = STAGING_BLOCK_COUNT * plan->block_bytes +
                       plan->host_chunk_count * chunk_bytes + prefetch_bytes +
                       (target->traits->is_cpu ? plan->device_bytes : 0);
    *fits =
        size_max(size.max_buffer_bytes, plan->block_bytes) <= target->traits->max_buffer_bytes &&
        plan->device_bytes <= setup->device_bytes && plan->host_bytes <= setup->host_bytes;
    return ok;
}

static bool fail_out_of_memory(const struct plan *plan, const struct pipeline_setup *setup,
                               const struct device_traits *traits, struct error *error)
{
    if (plan->host_bytes > setup->host_bytes)
        return fail(
            error, STATUS_FAILED,
            "one slice at a time needs %s of host memory, but only %s is left for it: raise "
            "device.host_memory, run fewer ranks on a node, or use input.binning",
            format_bytes(plan->host_bytes).text, format_bytes(setup->host_bytes).text);
    return fail(
        error, STATUS_FAILED,
        "one slice at a time needs %s of device memory, but this rank has %s, in buffers of "
        "at most %s: use input.binning or reconstruction.region, or a larger device",
        format_bytes(plan->device_bytes).text, format_bytes(setup->device_bytes).text,
        format_bytes(traits->max_buffer_bytes).text);
}

bool plan_choose(struct plan *plan, const struct pipeline_setup *setup,
                 const struct plan_target *target, struct error *error)
{
    static const size_t buffer_divisors[] = {1, 8, 1024};
    *plan = (struct plan){};
    if (!preprocess_check_domains(setup->stages, setup->params, error))
        return false;
    set_preferred_sizes(plan, setup, target);
    for (;;) {
        /* Smaller slabs cost less speed than tiny blocks, so the last divisor is for one slice. */
        for (size_t i = 0; i < COUNT_OF(buffer_divisors) - (plan->slab_size > 1); i++) {
            bool fits = false;
            if (!size_buffers(plan, setup, target, buffer_divisors[i], &fits, error))
                return false;
            if (fits)
                return true;
        }
        if (plan->slab_size == 1)
            return fail_out_of_memory(plan, setup, target->traits, error);
        if (plan->slab_size > plan->batch_size)
            plan->slab_size =
                size_max(plan->slab_size / 2 / plan->batch_size, 1) * plan->batch_size;
        else
            plan->slab_size = plan->batch_size = round_up_to_power_of_two(plan->batch_size) / 2;
    }
}
