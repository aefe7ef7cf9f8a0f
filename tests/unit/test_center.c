#include "synthetic_scan.h"

#include "base/host.h"
#include "center/center.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static const struct setting automatic = {.state = SETTING_AUTO};

struct search_result {
    bool is_found;
    struct resolved_params resolved;
    struct error error;
};

static struct setting make_setting(double value)
{
    return (struct setting){.state = SETTING_GIVEN, .value = value};
}

static struct search_result run_search(struct thread_pool *pool,
                                       const struct synthetic_params *params, struct setting center,
                                       struct setting tilt)
{
    static struct job job;
    job.geometry.center = center;
    job.geometry.tilt = tilt;
    struct synthetic_scan *synthetic = synthetic_scan_create(params, pool);
    struct search_result result;
    result.is_found = center_find(&(struct context){.pool = pool}, &synthetic->source, &job,
                                  synthetic->shifts, &result.resolved, &result.error);
    synthetic_scan_destroy(synthetic);
    return result;
}

static void assert_rejected(const struct search_result *result, const char *key)
{
    assert_false(result->is_found);
    assert_int_equal(result->error.status, STATUS_INVALID);
    assert_non_null(strstr(result->error.message, key));
    assert_non_null(strstr(result->error.message, "tomolith sweep"));
}

static struct synthetic_params make_scan_params(size_t column_count, size_t row_count,
                                                size_t projection_count)
{
    return (struct synthetic_params){.seed = 1,
                                     .column_count = column_count,
                                     .row_count = row_count,
                                     .projection_count = projection_count,
                                     .radius = 0.4 * (double)column_count,
                                     .height = {-0.5, 1.5},
                                     .center = 0.52 * (double)column_count + 0.3,
                                     .photons = 5000};
}

static size_t get_env_number(const char *variable, size_t default_value)
{
    const char *text = getenv(variable);
    return text ? strtoul(text, nullptr, 10) : default_value;
}

static void finds_the_centre_of_mixed_scans(void **state)
{
    const size_t first = get_env_number("CENTER_FIRST_SEED", 5000);
    const size_t count = get_env_number("CENTER_SCANS", 200);
    size_t accurate_count = 0, rejected_count = 0;
    double max_error = 0;
    for (size_t seed = first; seed < first + count; seed++) {
        const struct synthetic_params params = synthetic_params_generate(seed);
        const struct search_result result = run_search(*state, &params, automatic, make_setting(0));
        const double error = result.is_found ? fabs(result.resolved.center - params.center) : 0;
        if (error > 1)
            print_message("seed %zu is %.2f off\n", seed, error);
        accurate_count += result.is_found && error <= 0.25;
        rejected_count += !result.is_found;
        max_error = fmax(max_error, error);
    }
    print_message("%zu of %zu within 0.25 pixel, %zu refused, worst %.2f\n", accurate_count, count,
                  rejected_count, max_error);
    assert_true(max_error <= 1);
    assert_true(100 * accurate_count >= 95 * count);
}

static void assert_empty_scan_rejected(void **state, uint64_t seed)
{
    struct synthetic_params params = synthetic_params_generate(seed);
    params.kind = SAMPLE_NONE;
    const struct search_result result = run_search(*state, &params, automatic, make_setting(0));
    assert_rejected(&result, "-c");
}

static void rejects_empty_scans(void **state)
{
    const size_t first = get_env_number("CENTER_FIRST_SEED", 0);
    const size_t count = get_env_number("CENTER_SCANS", 40);
    for (size_t seed = first; seed < first + count; seed++)
        assert_empty_scan_rejected(state, seed);
}

/* In these scans, the residue of zingers happens to be symmetric. */
static void does_not_detect_zingers_as_a_sample(void **state)
{
    const uint64_t seeds[] = {213, 1290, 1422, 1768};
    for (size_t i = 0; i < COUNT_OF(seeds); i++)
        assert_empty_scan_rejected(state, seeds[i]);
}

static void rejects_scans_that_cannot_show_the_axis(void **state)
{
    struct synthetic_params cases[] = {make_scan_params(200, 2, 150), make_scan_params(200, 2, 150),
                                       make_scan_params(200, 2, 1), make_scan_params(200, 2, 8),
                                       make_scan_params(3, 2, 150)};
    cases[0].missing = M_PI / 2;
    cases[1].center = -30;
    cases[1].radius = 200;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct search_result result =
            run_search(*state, &cases[i], automatic, make_setting(0));
        assert_rejected(&result, "geometry.center");
    }
}

/* For the sanitizers: any centre on the detector is accepted. */
static void handles_extreme_shapes(void **state)
{
    for (uint64_t seed = 0; seed < 300; seed++) {
        struct synthetic_params params = synthetic_params_generate(seed);
        params.column_count = 2 + seed * 7 % 61;
        params.row_count = seed % 10 ? 1 + seed % 23 : 257 + seed;
        params.projection_count = 2 + seed * 5 % 43;
        params.center = (double)(seed % params.column_count);
        params.radius = 4 + (double)(seed % 30);
        params.shifts *= (double)(seed % 40);
        params.missing = seed % 4 ? 0 : M_PI;
        const struct search_result result =
            run_search(*state, &params, automatic,
                       seed % 3 ? make_setting((double)(seed % 91) - 45) : automatic);
        if (result.is_found)
            assert_in_range(lround(result.resolved.center), 0, params.column_count - 1);
        else
            assert_rejected(&result, "geometry.");
    }
}

static void finds_the_tilt_of_tall_scans(void **state)
{
    const enum angle_pattern patterns[] = {HALF_TURN, FULL_TURN};
    const double tilts[] = {0.137, -1.9};
    for (size_t i = 0; i < COUNT_OF(tilts); i++) {
        struct synthetic_params params = make_scan_params(256, 2048, 120);
        params.pattern = patterns[i];
        params.tilt = tilts[i];
        const struct search_result result = run_search(*state, &params, automatic, automatic);
        assert_true(result.is_found);
        assert_true(fabs(result.resolved.tilt - params.tilt) < 0.02);
        assert_true(fabs(result.resolved.center - params.center) < 0.25);
    }
}

static struct synthetic_params make_thin_tilted_params()
{
    struct synthetic_params params = make_scan_params(160, 200, 180);
    params.tilt = 0.6;
    params.height[0] = 0.89;
    params.height[1] = 0.92;
    return params;
}

static void gives_the_centre_at_the_middle_row(void **state)
{
    const struct synthetic_params params = make_thin_tilted_params();
    const struct search_result result =
        run_search(*state, &params, automatic, make_setting(params.tilt));
    assert_true(result.is_found);
    assert_true(fabs(result.resolved.center - params.center) < 0.25);
    assert_true(result.resolved.tilt == params.tilt);
}

static void applies_no_tilt_to_a_thin_sample(void **state)
{
    const struct synthetic_params params = make_thin_tilted_params();
    struct search_result result = run_search(*state, &params, automatic, automatic);
    assert_true(result.is_found && result.resolved.tilt == 0);
    result = run_search(*state, &params, make_setting(params.center), automatic);
    assert_true(result.is_found && result.resolved.tilt == 0);
    assert_true(result.resolved.center == params.center);
    assert_true(isnan(result.resolved.center_confidence));
}

static void finds_a_centre_despite_a_tilt_that_the_job_omits(void **state)
{
    struct synthetic_params params = make_scan_params(160, 256, 120);
    params.tilt = 3;
    const struct search_result result = run_search(*state, &params, automatic, make_setting(0));
    assert_true(result.is_found);
    assert_true(fabs(result.resolved.center - params.center) < 1);
    assert_true(result.resolved.tilt == 0);
}

static void has_lower_confidence_for_noisier_data(void **state)
{
    struct synthetic_params params = make_scan_params(256, 1, 256);
    params.photons = 1e5;
    const struct search_result low_noise = run_search(*state, &params, automatic, make_setting(0));
    params.photons = 1500;
    const struct search_result high_noise = run_search(*state, &params, automatic, make_setting(0));
    assert_true(low_noise.is_found && high_noise.is_found);
    assert_true(low_noise.resolved.center_confidence <= 1);
    assert_true(high_noise.resolved.center_confidence < low_noise.resolved.center_confidence);
}

static void does_not_depend_on_the_thread_count(void **)
{
    struct thread_pool *pool = thread_pool_create(8, &(struct error){});
    assert_non_null(pool);
    for (uint64_t seed = 0; seed < 6; seed++) {
        const struct synthetic_params params = synthetic_params_generate(seed);
        const struct search_result serial =
            run_search(nullptr, &params, automatic, make_setting(0));
        const struct search_result parallel = run_search(pool, &params, automatic, make_setting(0));
        assert_true(serial.is_found && parallel.is_found);
        assert_true(serial.resolved.center == parallel.resolved.center);
        assert_true(serial.resolved.center_confidence == parallel.resolved.center_confidence);
    }
    thread_pool_destroy(pool);
}

static int create_pool(void **state)
{
    *state = thread_pool_create(host_get_core_count(), &(struct error){});
    return *state ? 0 : -1;
}

static int destroy_pool(void **state)
{
    thread_pool_destroy(*state);
    return 0;
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_the_centre_of_mixed_scans),
        cmocka_unit_test(rejects_empty_scans),
        cmocka_unit_test(does_not_detect_zingers_as_a_sample),
        cmocka_unit_test(rejects_scans_that_cannot_show_the_axis),
        cmocka_unit_test(handles_extreme_shapes),
        cmocka_unit_test(finds_the_tilt_of_tall_scans),
        cmocka_unit_test(gives_the_centre_at_the_middle_row),
        cmocka_unit_test(applies_no_tilt_to_a_thin_sample),
        cmocka_unit_test(finds_a_centre_despite_a_tilt_that_the_job_omits),
        cmocka_unit_test(has_lower_confidence_for_noisier_data),
        cmocka_unit_test(does_not_depend_on_the_thread_count)};
    return cmocka_run_group_tests(tests, create_pool, destroy_pool);
}
