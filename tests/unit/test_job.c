#include "base/text.h"
#include "job/keys.h"

#include "job_checks.h"

#include <stdlib.h>
#include <unistd.h>

static struct job job;
static struct error error;

static int set_up_job(void **)
{
    if (chdir("/usr/bin") != 0 || setenv("HOME", "/home/me", 1) != 0)
        return -1;
    job_set_defaults(&job);
    return 0;
}

static void defaults_match_the_manual(void **)
{
    assert_int_equal(job.input.binning, 1);
    assert_int_equal(job.input.rows.state, SETTING_UNSET);
    assert_int_equal(job.geometry.center.state, SETTING_AUTO);
    assert_int_equal(job.geometry.tilt.state, SETTING_AUTO);
    assert_true(job.reconstruction.cutoff == 1);
    assert_true(job.output.preview && !job.output.overwrite);
    assert_string_equal(job.output.file, "/usr/bin/{scan}_rec.h5");

    const struct job defaults = job;
    for (size_t i = 0; i < JOB_KEY_COUNT; i++)
        if (job_keys[i].default_value)
            set_key(&job, job_keys[i].name, job_keys[i].default_value);
    assert_memory_equal(&job, &defaults, sizeof job);
}

#define assert_choice(field, keyword, constant)                                                    \
    (set_key(&job, #field, keyword), assert_int_equal(job.field, constant))

static void keywords_map_to_their_enums(void **)
{
    assert_choice(input.angle_unit, "Radians", ANGLE_UNIT_RADIANS);
    assert_choice(input.angle_unit, "auto", ANGLE_UNIT_UNSET);
    assert_choice(input.signal, "attenuation", SIGNAL_ATTENUATION);
    assert_choice(input.read, "each", READ_EACH);
    assert_choice(input.tolerate, "bad-pixels, missing_angles",
                  TOLERATE_BAD_PIXELS | TOLERATE_MISSING_ANGLES);
    assert_choice(input.tolerate, "none", 0);
    assert_choice(geometry.field_of_view, "extended", FIELD_EXTENDED);
    assert_choice(preprocess.outliers, "median", OUTLIERS_MEDIAN);
    assert_choice(preprocess.stripes, "all", STRIPES_ALL);
    assert_choice(preprocess.phase.method, "Paganin", PHASE_PAGANIN);
    assert_choice(reconstruction.method, "fourier", METHOD_FOURIER);
    assert_choice(reconstruction.filter, "shepp_logan", FILTER_SHEPP_LOGAN);
    assert_choice(reconstruction.filter, "hamming", FILTER_HAMMING);
    assert_choice(reconstruction.filter, "parzen", FILTER_PARZEN);
    assert_choice(reconstruction.interpolation, "nearest", INTERPOLATION_NEAREST);
    assert_choice(reconstruction.precision, "single", PRECISION_SINGLE);
    assert_choice(reconstruction.mask, "circle", MASK_CIRCLE);
    assert_choice(output.format, "tiff", FORMAT_TIFF);
    assert_choice(output.layout, "parts", LAYOUT_PARTS);
    assert_choice(output.dtype, "uint8", VOXEL_UINT8);
    assert_choice(output.overwrite, "Yes", true);
    assert_choice(output.preview, "off", false);
    assert_choice(device.type, "cpu", DEVICE_CPU);
    assert_choice(device.fft, "clFFT", FFT_CLFFT);
    assert_choice(device.kernel, "local", KERNEL_LOCAL);
    assert_choice(device.kernel, "null", KERNEL_AUTO);
}

static void number_syntaxes_are_parsed(void **)
{
    set_key(&job, "input.rows", "[010, 2e2]");
    assert_true(job.input.rows.values[0] == 10 && job.input.rows.values[1] == 200);
    set_key(&job, "geometry.angle_range", "90,-90.5");
    assert_true(job.geometry.angle_range.values[1] == -90.5);
    set_key(&job, "input.binning", " 2.0 ");
    assert_int_equal(job.input.binning, 2);
    set_key(&job, "device.select", "0:1, 2:13");
    assert_int_equal(job.device.select.count, 2);
    assert_int_equal(job.device.select.by_local_rank[1].platform, 2);
    assert_int_equal(job.device.select.by_local_rank[1].device, 13);

    const struct {
        const char *text;
        double bytes;
    } sizes[] = {{"8G", 0x1p33}, {"8 GiB", 0x1p33}, {"8GB", 8e9}, {"1.5m", 0x1.8p20}, {"77", 77}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        set_key(&job, "device.host_memory", sizes[i].text);
        assert_true(job.device.host_memory.value == sizes[i].bytes);
    }
    assert_true(key_is_one_number(key_find("geometry.tilt")) &&
                key_is_one_number(key_find("reconstruction.cutoff")));
    assert_false(key_is_one_number(key_find("input.rows")) ||
                 key_is_one_number(key_find("input.file")) || key_find("tilt"));
}

static void invalid_values_are_rejected_and_change_nothing(void **)
{
    static const char *const cases[][3] = {
        {"geometry.center", "1030,75", "decimal comma"},
        {"geometry.center", "1,030.75", "thousands"},
        {"geometry.center", "12abc", "'abc'"},
        {"geometry.center", "nan", "not a number"},
        {"geometry.center", "0x10", "not a number"},
        {"geometry.center", "1e999", "too large"},
        {"geometry.center", "", "is empty"},
        {"geometry.pixel_size", "0", "above 0"},
        {"geometry.pixel_size", "6.5 um", "' um'"},
        {"output.range", "0,5,1,5", "decimal comma"},
        {"output.range", "1,1", "empty"},
        {"input.rows", "5", "takes 2 numbers"},
        {"input.rows", "5,5", "one past the last"},
        {"input.rows", "-1,5", "at least 0"},
        {"input.rows", "1,2.5", "not an integer"},
        {"input.rows", "1,", "not a number"},
        {"input.binning", "0", "at least 1"},
        {"input.tolerate", "everything", "blank_frames"},
        {"input.data", "none", "only flats and darks"},
        {"input.data", "exchange/data", "starts with /"},
        {"input.data", "other.h5::", "FILE::/path"},
        {"reconstruction.region", "0,9,9,3", "empty"},
        {"reconstruction.cutoff", "1.5", "at most 1"},
        {"reconstruction.filter", "ram-lak", "ramp|shepp-logan"},
        {"output.overwrite", "flase", "neither true nor false"},
        {"device.select", "1", "PLATFORM:DEVICE"},
        {"device.select", "0:99999999999999999999", "PLATFORM:DEVICE"},
        {"device.host_memory", "8X", "8G"},
        {"device.host_memory", "1,5G", "decimal comma"},
    };
    const struct job before = job;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_rejected(job_set(&job, cases[i][0], cases[i][1], &error), &error, cases[i][2]);
        assert_non_null(strstr(error.message, cases[i][0]));
        assert_memory_equal(&job, &before, sizeof job);
    }
    char long_name[PATH_MAX + 1] = "";
    memset(long_name, 'a', PATH_MAX);
    assert_rejected(job_set(&job, "input.file", long_name, &error), &error, "longer than");
    assert_rejected(job_set(&job, "input.rows", long_name, &error), &error, "limit");
}

static void a_typo_suggests_the_nearest_key(void **)
{
    static const char *const cases[][2] = {{"centre", "geometry.center"},
                                           {"reconstruction.center", "geometry.center"},
                                           {"output.type", "output.dtype"},
                                           {"input_file", "input.file"},
                                           {"preprocess.energy", "preprocess.phase.energy"},
                                           {"Input.Rows", "input.rows"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_rejected(job_set(&job, cases[i][0], "1", &error), &error, cases[i][1]);

    for (const struct key *key = job_keys; key < job_keys + JOB_KEY_COUNT; key++) {
        for (int deleted_index = 0; key->name[deleted_index]; deleted_index++) {
            char name[KEY_NAME_BYTES];
            text_format(name, sizeof name, "%.*s%s", deleted_index, key->name,
                        key->name + deleted_index + 1);
            assert_string_equal(key_find_nearest(name)->name, key->name);
        }
    }
}

static void paths_become_absolute(void **)
{
    static const char *const files[][2] = {{"a b.h5", "/usr/bin/a b.h5"},
                                           {"./x//frames/", "/usr/bin/x/frames"},
                                           {"../scan.h5", "/usr/scan.h5"},
                                           {"link/../scan.h5", "/usr/bin/link/../scan.h5"},
                                           {"~/scan.h5", "/home/me/scan.h5"},
                                           {"~", "/home/me"},
                                           {"~no such user.h5", "/usr/bin/~no such user.h5"},
                                           {"/", "/"}};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        set_key(&job, "input.file", files[i][0]);
        assert_string_equal(job.input.file, files[i][1]);
    }
    static const char *const sources[][2] = {{"/exchange/white", "/exchange/white"},
                                             {"f.h5::/a", "/usr/bin/f.h5::/a"},
                                             {"~/f.h5::/a", "/home/me/f.h5::/a"},
                                             {"flat_*.tif", "/usr/bin/flat_*.tif"},
                                             {"None", "none"}};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        set_key(&job, "input.flats", sources[i][0]);
        assert_string_equal(job.input.flats, sources[i][1]);
    }
}

static void assert_output(const char *entry, const char *expected)
{
    char path[PATH_MAX];
    assert_accepted(job_get_output_path(&job, entry, path, &error), &error);
    assert_string_equal(path, expected);
}

static void the_output_is_named_after_the_input(void **)
{
    set_key(&job, "input.file", "/data/bone_0.5um.nxs");
    assert_output("entry", "/usr/bin/bone_0.5um_rec.h5");
    set_key(&job, "output.format", "tiff");
    assert_output("entry", "/usr/bin/bone_0.5um_rec");
    set_key(&job, "output.file", "slices//");
    assert_output("entry", "/usr/bin/slices");
    set_key(&job, "input.file", "/data/{entry}%s.h5");
    set_key(&job, "output.file", "/out/{entry}/{scan}{other}");
    assert_output("/a/b", "/out/a_b/{entry}%s{other}");
    assert_output("..", "/out/__/{entry}%s{other}");

    char directory[] = "/tmp/frames.XXXXXX", path[PATH_MAX];
    assert_non_null(mkdtemp(directory));
    set_key(&job, "input.file", directory);
    set_key(&job, "output.file", "/tmp/{scan}");
    const bool ok = job_get_output_path(&job, "", path, &error);
    rmdir(directory);
    assert_accepted(ok, &error);
    assert_string_equal(path, directory);
}

static void conflicting_keys_are_rejected(void **)
{
    static const char *const cases[][4] = {
        {"output.format", "tiff", "output.layout", "parts"},
        {"output.format", "hdf5", "output.file", "slices.TIF"},
        {"output.format", "hdf5", "output.file", "results/"},
        {"reconstruction.method", "fourier", "reconstruction.interpolation", "nearest"},
        {"reconstruction.precision", "single", "device.kernel", "tensor"},
        {"preprocess.phase.method", "paganin", "preprocess.phase.delta_beta", "null"},
        {"geometry.tilt", "0", "geometry.angle_range", "7,7"},
    };
    assert_rejected(job_check(&job, &error), &error, "-i SCAN");
    set_key(&job, "input.file", "scan.h5");
    assert_accepted(job_check(&job, &error), &error);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct job invalid = job;
        set_key(&invalid, cases[i][0], cases[i][1]);
        set_key(&invalid, cases[i][2], cases[i][3]);
        assert_rejected(job_check(&invalid, &error), &error, cases[i][2]);
    }
}

static void only_keys_that_change_results_make_a_difference(void **)
{
    char difference[256];
    set_key(&job, "geometry.center", "296");
    struct job now = job;
    set_key(&now, "device.batch", "3");
    set_key(&now, "input.read", "each");
    set_key(&now, "output.overwrite", "true");
    set_key(&now, "output.file", "elsewhere.h5");
    assert_false(job_results_differ(&job, &now, difference, sizeof difference));
    job_prepare_rerun(&now);
    set_key(&now, "input.read", "null");
    assert_memory_equal(&now, &job, sizeof job);

    set_key(&now, "geometry.center", "296.00000000000006");
    assert_true(job_results_differ(&job, &now, difference, sizeof difference));
    assert_string_equal(difference, "geometry.center was 296, now 296.00000000000006");
    set_key(&now, "input.rows", "1,3");
    assert_true(job_results_differ(&job, &now, difference, sizeof difference));
    assert_string_equal(difference, "input.rows was unset, now 1,3");
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(defaults_match_the_manual, set_up_job),
        cmocka_unit_test_setup(keywords_map_to_their_enums, set_up_job),
        cmocka_unit_test_setup(number_syntaxes_are_parsed, set_up_job),
        cmocka_unit_test_setup(invalid_values_are_rejected_and_change_nothing, set_up_job),
        cmocka_unit_test_setup(a_typo_suggests_the_nearest_key, set_up_job),
        cmocka_unit_test_setup(paths_become_absolute, set_up_job),
        cmocka_unit_test_setup(the_output_is_named_after_the_input, set_up_job),
        cmocka_unit_test_setup(conflicting_keys_are_rejected, set_up_job),
        cmocka_unit_test_setup(only_keys_that_change_results_make_a_difference, set_up_job),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
