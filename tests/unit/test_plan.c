/* Plans need only a device's traits, so those of a GPU are tested on any machine. */
#include "base/random.h"
#include "pipeline/plan.h"
#include "reconstruct/method_registry.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

constexpr int MAX_PROJECTION_COUNT = 4000;
constexpr int CENTER_COUNT = 200;

static struct device_traits create_gpu_traits(size_t memory_bytes)
{
    return (struct device_traits){
        .has_tensor_cores = true,
        .compute_unit_count = 132,
        .memory_bytes = memory_bytes,
        .max_buffer_bytes = memory_bytes / 4,
    };
}

/* Valid until the next call. */
static const struct scan *create_scan(size_t projection_count, size_t row_count,
                                      size_t column_count)
{
    static double angles[MAX_PROJECTION_COUNT];
    static struct scan scan;
    for (size_t i = 0; i < projection_count; i++)
        angles[i] = M_PI * (double)i / (double)projection_count;
    scan = (struct scan){.row_count = row_count,
                         .column_count = column_count,
                         .stacks[STACK_PROJECTIONS] = {projection_count, DTYPE_UINT16},
                         .angles = angles,
                         .flat_value = 1,
                         .flat_exposure = 1};
    return &scan;
}

static void create_params(struct recon_params *params, const struct job *job,
                          const struct scan *scan)
{
    const struct resolved_params resolved = {.center = (double)scan->column_count / 2};
    struct error error = {};
    if (!recon_params_create(params, job, scan, &resolved, nullptr, &error))
        fail_msg("%s", error.message);
}

static size_t get_random_size(size_t min, size_t max)
{
    static uint64_t index;
    return min + random_get_bits(1, index++) % (max - min + 1);
}

/* Its source prefetches nothing. */
static struct pipeline_setup create_setup(const struct recon_params *params,
                                          struct stage_list *stages, size_t device_bytes,
                                          size_t host_bytes)
{
    static const struct frame_source source = {};
    return (struct pipeline_setup){.source = &source,
                                   .stages = stages,
                                   .method = method_from_job(params->job),
                                   .params = params,
                                   .selection = slice_selection_from_grid(&params->geometry.grid),
                                   .device_bytes = device_bytes,
                                   .host_bytes = host_bytes};
}

static void assert_within_limits(const struct plan *plan, const struct pipeline_setup *setup,
                                 size_t rank_count)
{
    assert_in_range(plan->device_bytes, 1, setup->device_bytes);
    assert_in_range(plan->host_bytes, 1, setup->host_bytes);
    assert_in_range(plan->slab_size, 1, divide_up(setup->selection.outputs.end, rank_count));
    assert_in_range(plan->batch_size, 1, plan->slab_size);
    assert_in_range(plan->chunk_size, 1, plan->batch_size);
}

static void test_plan_fits_unless_one_slice_exceeds_the_limits(void **)
{
    size_t fitted_count = 0, refused_count = 0;
    for (int trial = 0; trial < 300; trial++) {
        struct job job;
        job_set_defaults(&job);
        job.reconstruction.method =
            (enum method_kind)get_random_size(METHOD_DIRECT, METHOD_FOURIER);
        job.reconstruction.precision =
            (enum precision)get_random_size(PRECISION_MIXED, PRECISION_SINGLE);
        job.preprocess.stripes = (enum stripe_method)get_random_size(STRIPES_NONE, STRIPES_ALL);
        const size_t projection_count = get_random_size(100, MAX_PROJECTION_COUNT),
                     row_count = get_random_size(1, 500);
        struct recon_params params;
        create_params(&params, &job,
                      create_scan(projection_count, row_count, get_random_size(64, 5000)));

        const struct device_traits gpu = create_gpu_traits(MEBIBYTE << get_random_size(8, 16));
        struct stage_list stages = stage_list_get_default();
        const struct pipeline_setup setup =
            create_setup(&params, &stages, gpu.memory_bytes, MEBIBYTE << get_random_size(5, 13));
        struct plan_target target = {.traits = &gpu, .rank_count = get_random_size(1, 8)};
        target.max_in_flight = get_random_size(1, 16);
        struct plan plan;
        struct error error = {};
        if (plan_choose(&plan, &setup, &target, &error)) {
            assert_within_limits(&plan, &setup, target.rank_count);
            fitted_count++;
        } else {
            const bool exceeds_host_budget = plan.host_bytes > setup.host_bytes;
            assert_int_equal(plan.slab_size, 1);
            assert_non_null(
                strstr(error.message, exceeds_host_budget ? "host memory" : "device memory"));
            refused_count++;
        }
        recon_params_destroy(&params);
    }
    assert_true(fitted_count > refused_count && refused_count > 0);
}

static size_t get_sweep_batch_size(double step)
{
    struct job job;
    job_set_defaults(&job);
    struct recon_params params;
    create_params(&params, &job, create_scan(2048, 1, 2048));
    double centers[CENTER_COUNT];
    for (size_t i = 0; i < CENTER_COUNT; i++)
        centers[i] = 900 + step * (double)i;

    const struct device_traits gpu = create_gpu_traits(80 * GIBIBYTE);
    const struct plan_target target = {.traits = &gpu, .rank_count = 1, .max_in_flight = 1};
    struct stage_list stages = stage_list_get_default();
    struct pipeline_setup setup = create_setup(&params, &stages, gpu.memory_bytes, 16 * GIBIBYTE);
    setup.selection = (struct slice_selection){
        .slices = {.count = CENTER_COUNT}, .outputs = {0, CENTER_COUNT}, .centers = centers};
    struct plan plan;
    struct error error = {};
    assert_true(plan_choose(&plan, &setup, &target, &error));
    recon_params_destroy(&params);
    return plan.batch_size;
}

static void test_sweep_batch_grows_only_where_centers_share_weights(void **)
{
    const size_t single_fraction_size = get_sweep_batch_size(1);
    assert_true(get_sweep_batch_size(0.25) > single_fraction_size);
    assert_int_equal(get_sweep_batch_size(1.0 / CENTER_COUNT), single_fraction_size);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_plan_fits_unless_one_slice_exceeds_the_limits),
        cmocka_unit_test(test_sweep_batch_grows_only_where_centers_share_weights)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
