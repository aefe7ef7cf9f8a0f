#include "device_fixture.h"

#include "device/workspace.h"

#include <complex.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static struct error error;

/* Row r holds one complex exponential, whose transform is a single peak at an index that depends on
 * r. */
static void check_transform(struct device *device, enum fft_library library, size_t length)
{
    const size_t row_count = 150000 / length, count = row_count * length;
    struct workspace *workspace = workspace_create(device, library, &error);
    float complex *values = workspace_allocate(workspace, count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = (float complex)cexp(2 * M_PI * I * (double)((i / length * 7 + 3) * i % length) /
                                        (double)length);
    struct fft *fft = fft_create(workspace, length, row_count);
    buffer_write(fft_get_buffer(fft), 0, count * sizeof *values, values);
    fft_enqueue(fft, row_count);
    buffer_read(fft_get_buffer(fft), 0, count * sizeof *values, values);
    assert_true(workspace_check(workspace, &error));
    for (size_t i = 0; i < count; i++) {
        const bool is_peak = i % length == (i / length * 7 + 3) % length;
        assert_true(cabsf(values[i] / (float)length - (float)is_peak) < 2e-6f);
    }
    workspace_destroy(workspace);
}

static void both_fft_libraries_compute_a_known_spectrum(void **state)
{
    const size_t lengths[] = {160, 256, 8192};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        check_transform(*state, FFT_CLFFT, lengths[i]);
        check_transform(*state, FFT_AUTO, lengths[i]);
    }
}

static void a_workspace_keeps_its_first_error(void **state)
{
    struct workspace *workspace = workspace_create(*state, FFT_AUTO, &error);
    assert_null(buffer_create(workspace, SIZE_MAX / 2, nullptr));
    assert_null(kernel_create(workspace, "absent.cl", "", "absent"));
    assert_false(workspace_check(workspace, &error));
    assert_non_null(strstr(error.message, "CL_INVALID_BUFFER_SIZE"));
    workspace_destroy(workspace);
}

static void a_build_error_includes_the_build_log(void **state)
{
    struct workspace *workspace = workspace_create(*state, FFT_AUTO, &error);
    assert_null(kernel_create(workspace, "slice.cl", "-Dstruct=no_such_type", "absent"));
    assert_false(workspace_check(workspace, &error));
    assert_non_null(strstr(error.message, "CL_BUILD_PROGRAM_FAILURE"));
    assert_non_null(strstr(error.message, "error"));
    workspace_destroy(workspace);
}

static void ranks_take_the_best_platforms_devices_round_robin(void **)
{
    static const struct device_list node = {
        4,
        {{.address = {0, 0}, .traits = {.is_cpu = true, .compute_unit_count = 256}},
         {.address = {1, 0}, .traits = {.compute_unit_count = 96}},
         {.address = {2, 0}, .traits = {.has_tensor_cores = true, .compute_unit_count = 60}},
         {.address = {2, 1}, .traits = {.has_tensor_cores = true, .compute_unit_count = 60}}}};
    for (size_t rank = 0; rank < 5; rank++) {
        assert_ptr_equal(
            device_list_choose(&node, DEVICE_AUTO, &(struct device_selection){}, rank, &error),
            &node.entries[2 + rank % 2]);
        assert_ptr_equal(
            device_list_choose(&node, DEVICE_CPU, &(struct device_selection){}, rank, &error),
            &node.entries[0]);
    }
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_fft_libraries_compute_a_known_spectrum),
        cmocka_unit_test(a_workspace_keeps_its_first_error),
        cmocka_unit_test(a_build_error_includes_the_build_log),
        cmocka_unit_test(ranks_take_the_best_platforms_devices_round_robin),
    };
    return cmocka_run_group_tests(tests, open_device, close_device);
}
