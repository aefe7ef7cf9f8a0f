#include "driver/value_range.h"

#include "base/order.h"
#include "center/peak_density.h"

#include <math.h>
#include <stdlib.h>

constexpr int HISTOGRAM_BINS = 4096;

/* A slice is sampled too if its peak density exceeds the evenly spaced slices' by this factor. */
constexpr float MIN_DENSITY_RATIO = 1.1f;
constexpr int MAX_DENSE_SLICES = 4;

/* 16 bits leave a margin for the slices that are not sampled; 8 bits must clip the tails. */
static const struct {
    double tail_fraction, margin;
} RANGE_RULES[] = {[VOXEL_UINT16] = {0, 0.25}, [VOXEL_UINT8] = {1e-4, 0.05}};

struct value_bounds {
    size_t slice_voxels;
    double tail_fraction, min, max;
};

struct dense_slices {
    size_t count, slices[MAX_DENSE_SLICES];
};

static struct index_list select_even_slices(size_t slice_count)
{
    const size_t step = size_max(divide_up(slice_count, VALUE_RANGE_MAX_SAMPLES), 2);
    const size_t count = divide_up(slice_count, step);
    return (struct index_list){
        .count = count, .first = (slice_count - 1 - (count - 1) * step) / 2, .step = step};
}

static struct range get_slice_range(size_t slice)
{
    return (struct range){slice, slice + 1};
}

size_t value_range_list_samples(const struct run *run, struct range slices[VALUE_RANGE_MAX_SAMPLES])
{
    const struct job_output *output = &run->job->output;
    if (output->dtype == VOXEL_FLOAT32 || output->range.state == SETTING_GIVEN)
        return 0;
    const struct index_list samples = select_even_slices(run->covered_slice_count);
    for (size_t i = 0; i < samples.count; i++)
        slices[i] = get_slice_range(index_list_get(samples, i));
    return samples.count;
}

static void extend_bounds(struct value_bounds *bounds, const float *slice)
{
    float min = slice[0], max = slice[0];
    for (size_t i = 0; i < bounds->slice_voxels; i++) {
        min = slice[i] < min ? slice[i] : min;
        max = slice[i] > max ? slice[i] : max;
    }
    const double bin_width = ((double)max - min) / HISTOGRAM_BINS;
    const size_t tail_count = (size_t)(bounds->tail_fraction * (double)bounds->slice_voxels);
    size_t counts[HISTOGRAM_BINS + 1] = {}, first = 0, last = HISTOGRAM_BINS;
    if (tail_count > 0 && bin_width > 0) {
        for (size_t i = 0; i < bounds->slice_voxels; i++)
            counts[size_min((size_t)((slice[i] - (double)min) / bin_width), HISTOGRAM_BINS)]++;
        for (size_t below = counts[0]; below <= tail_count;)
            below += counts[++first];
        for (size_t above = counts[HISTOGRAM_BINS]; above <= tail_count;)
            above += counts[--last];
    }
    bounds->min = fmin(bounds->min, min + (double)first * bin_width);
    bounds->max = fmax(bounds->max, min + (double)size_min(last + 1, HISTOGRAM_BINS) * bin_width);
}

static bool measure_slab(void *state, const struct slab *slab, struct error *)
{
    struct value_bounds *bounds = state;
    for (size_t i = 0; i < range_get_length(slab->range); i++)
        extend_bounds(bounds, (const float *)slab->voxels + i * bounds->slice_voxels);
    slab_release(slab);
    return true;
}

static bool measure_slices(struct run *run, const struct recon_params *params,
                           struct index_list slices, struct value_bounds *bounds,
                           struct error *error)
{
    const struct slice_selection selection = {.slices = slices, .outputs = {0, slices.count}};
    const struct pipeline_setup setup = run_get_pipeline_setup(run, params, selection);
    const struct slab_sink sink = {.state = bounds, .max_in_flight = 1, .write = measure_slab};
    return slices.count == 0 || pipeline_run(&setup, &sink, &(struct pipeline_totals){}, error);
}

/* Takes the densest slice of each run of slices above the threshold. Overwrites `densities`. */
static void select_dense_slices(float *densities, size_t slice_count, struct dense_slices *dense)
{
    const struct index_list samples = select_even_slices(slice_count);
    float threshold = 0;
    for (size_t i = 0; i < samples.count; i++)
        threshold = fmaxf(threshold, MIN_DENSITY_RATIO * densities[index_list_get(samples, i)]);
    while (dense->count < MAX_DENSE_SLICES) {
        size_t densest = 0;
        for (size_t i = 1; i < slice_count; i++)
            densest = densities[i] > densities[densest] ? i : densest;
        if (!(densities[densest] > threshold))
            break;
        dense->slices[dense->count++] = densest;
        for (size_t i = densest; i < slice_count && densities[i] > threshold; i++)
            densities[i] = 0;
        for (size_t i = densest; i > 0 && densities[i - 1] > threshold; i--)
            densities[i - 1] = 0;
    }
    qsort(dense->slices, dense->count, sizeof *dense->slices, compare_sizes);
}

static bool find_dense_slices(const struct run *run, struct dense_slices *dense,
                              struct error *error)
{
    const struct comm *comm = run->context.comm;
    bool ok = true;
    if (comm_is_root(comm)) {
        float *densities = allocate_array(run->covered_slice_count, sizeof *densities, error);
        ok = densities &&
             peak_density_estimate(&run->context, run->source, &run->params, densities, error);
        if (ok)
            select_dense_slices(densities, run->covered_slice_count, dense);
        free(densities);
    }
    if (!comm_sync_error(comm, ok, error))
        return false;
    comm_broadcast(comm, dense, sizeof *dense);
    return true;
}

/* Compressed frames are then decoded once for all slices outside input.rows, not once for each. */
static bool prepare_dense_slices(struct run *run, const struct dense_slices *dense,
                                 struct error *error)
{
    struct range slices[1 + MAX_DENSE_SLICES] = {run->slices}, rows[1 + MAX_DENSE_SLICES];
    size_t count = 1;
    for (size_t i = 0; i < dense->count; i++)
        if (dense->slices[i] < run->slices.first || dense->slices[i] >= run->slices.end)
            slices[count++] = get_slice_range(dense->slices[i]);
    return count == 1 ||
           (comm_sync_error(run->context.comm,
                            run_find_detector_rows(run, run->job, slices, count, rows, error),
                            error) &&
            run_prepare_input(run, rows, count, error));
}

static bool measure_samples(struct run *run, struct value_bounds *bounds, struct error *error)
{
    struct job job = *run->job;
    job.output.dtype = VOXEL_FLOAT32;
    /* On a CPU, back-projecting one slice costs as much as 16. */
    if (device_get_entry(run->driver->device)->traits.is_cpu)
        job.reconstruction.method = METHOD_FOURIER;
    struct recon_params params;
    struct dense_slices dense = {};
    const bool ok =
        comm_sync_error(run->context.comm,
                        run_create_params(run, &job, &run->params.resolved, &params, error),
                        error) &&
        measure_slices(run, &params, select_even_slices(run->covered_slice_count), bounds, error) &&
        find_dense_slices(run, &dense, error) && prepare_dense_slices(run, &dense, error) &&
        measure_slices(run, &params, index_list_from_array(dense.slices, dense.count), bounds,
                       error);
    recon_params_destroy(&params);
    return ok;
}

bool value_range_find(struct run *run, double range[2], struct error *error)
{
    const struct job_output *output = &run->job->output;
    if (output->range.state == SETTING_GIVEN) {
        range[0] = output->range.values[0];
        range[1] = output->range.values[1];
        return true;
    }
    struct value_bounds bounds = {volume_grid_get_slice_voxels(&run->params.geometry.grid),
                                  RANGE_RULES[output->dtype].tail_fraction, INFINITY, -INFINITY};
    if (!measure_samples(run, &bounds, error))
        return false;
    comm_allreduce_doubles(run->context.comm, REDUCE_MIN, &bounds.min, 1);
    comm_allreduce_doubles(run->context.comm, REDUCE_MAX, &bounds.max, 1);
    const double span = bounds.max > bounds.min ? bounds.max - bounds.min : 1;
    range[0] = bounds.min - RANGE_RULES[output->dtype].margin * span;
    range[1] = bounds.max + RANGE_RULES[output->dtype].margin * span;
    return true;
}
