#include "device_fixture.h"
#include "preprocess_fixture.h"

static double get_mean(const struct fixture *fixture, enum stack_kind stack, struct range frames,
                       size_t row, size_t column)
{
    double sum = 0;
    for (size_t frame = frames.first; frame < frames.end; frame++)
        sum += *get_pixel(fixture, stack, frame, row, column);
    return sum / (double)range_get_length(frames);
}

static double get_transmission(const struct fixture *fixture, size_t frame, size_t row,
                               size_t column)
{
    const struct scan *scan = &fixture->scan;
    const double dark =
        scan->stacks[STACK_DARKS].frame_count
            ? get_mean(fixture, STACK_DARKS, (struct range){0, DARK_COUNT}, row, column)
            : scan->dark_value;
    double flat = scan->flat_group_count ? 0 : scan->flat_value;
    for (size_t group = 0; group < scan->flat_group_count; group++) {
        const struct range frames = {group ? scan->flat_group_end[group - 1] : 0,
                                     scan->flat_group_end[group]};
        flat += fmax(1 - fabs(scan->flat_position[frame] - (double)group), 0) *
                get_mean(fixture, STACK_FLATS, frames, row, column);
    }
    return (*get_pixel(fixture, STACK_PROJECTIONS, frame, row, column) - dark) / (flat - dark) *
           scan->flat_exposure;
}

static void assert_sample(const struct fixture *fixture, const float *sinograms, size_t frame,
                          size_t row, size_t column, double expected_transmission)
{
    const float actual = sinograms[(row * fixture->params.geometry.projection_count + frame) *
                                       fixture->scan.column_count +
                                   column];
    if (!(fabs(actual + log(expected_transmission)) < 2e-6))
        fail_msg("frame %zu, row %zu, column %zu: %.7f, not %.7f", frame, row, column, actual,
                 -log(expected_transmission));
}

static void assert_matches_formula(struct fixture *fixture, struct device *device)
{
    float *sinograms = fixture_run(fixture, device, 2, 5);
    for (size_t frame = 0; frame < fixture->params.geometry.projection_count; frame++)
        for (size_t row = 0; row < fixture->scan.row_count; row++)
            for (size_t column = 0; column < fixture->scan.column_count; column++)
                assert_sample(fixture, sinograms, frame, row, column,
                              get_transmission(fixture, frame, row, column));
    assert_int_equal(fixture->counts.repaired + fixture->counts.clamped + fixture->counts.outliers,
                     0);
    free(sinograms);
}

static const struct dtype DTYPES[] = {
    {DTYPE_UNSIGNED, 1, false}, {DTYPE_SIGNED, 1, false},   {DTYPE_UNSIGNED, 2, false},
    {DTYPE_SIGNED, 2, false},   {DTYPE_UNSIGNED, 4, false}, {DTYPE_SIGNED, 4, false},
    {DTYPE_UNSIGNED, 8, false}, {DTYPE_SIGNED, 8, false},   {DTYPE_FLOAT, 2, false},
    {DTYPE_FLOAT, 4, false},    {DTYPE_FLOAT, 8, false}};

static void test_every_dtype_and_byte_order_matches_the_formula(void **state)
{
    struct fixture *fixture = fixture_create(11, 3, 13);
    for (size_t variant = 0; variant < 2 * COUNT_OF(DTYPES); variant++) {
        for (enum stack_kind stack = 0; stack < STACK_KINDS; stack++) {
            fixture->scan.stacks[stack].dtype = DTYPES[(variant / 2 + stack) % COUNT_OF(DTYPES)];
            fixture->scan.stacks[stack].dtype.big_endian = variant % 2;
        }
        fixture->scan.is_mirrored = variant % 3 == 0;
        assert_matches_formula(fixture, *state);
    }
    fixture_destroy(fixture);
}

static void test_negative_samples_keep_their_sign(void **state)
{
    struct fixture *fixture = fixture_create(2, 1, 3);
    *get_pixel(fixture, STACK_DARKS, 1, 0, 1) = -37;
    for (size_t i = 0; i < COUNT_OF(DTYPES); i++) {
        if (DTYPES[i].class == DTYPE_UNSIGNED)
            continue;
        fixture->scan.stacks[STACK_DARKS].dtype = DTYPES[i];
        assert_matches_formula(fixture, *state);
    }
    fixture_destroy(fixture);
}

static void test_constants_replace_missing_stacks(void **state)
{
    struct fixture *fixture = fixture_create(9, 3, 5);
    fixture->scan.flat_exposure = 0.5;
    assert_matches_formula(fixture, *state);
    fixture->scan.stacks[STACK_FLATS].frame_count = fixture->scan.flat_group_count = 0;
    fixture->scan.flat_value = 200;
    assert_matches_formula(fixture, *state);
    fixture->scan.stacks[STACK_DARKS].frame_count = 0;
    fixture->scan.dark_value = 7;
    assert_matches_formula(fixture, *state);
    fixture_destroy(fixture);
}

static void fill_region(struct fixture *fixture, enum stack_kind stack, struct range rows,
                        struct range columns, double value)
{
    for (size_t frame = 0; frame < fixture->scan.stacks[stack].frame_count; frame++)
        for (size_t row = rows.first; row < rows.end; row++)
            for (size_t column = columns.first; column < columns.end; column++)
                *get_pixel(fixture, stack, frame, row, column) = value;
}

static void test_faulty_pixels_are_replaced_and_counted(void **state)
{
    constexpr int PROJECTION_COUNT = 10;
    constexpr int ROW_COUNT = 9;
    constexpr int COLUMN_COUNT = 20;
    constexpr int FRAME = 9;
    struct fixture *fixture = fixture_create(PROJECTION_COUNT, ROW_COUNT, COLUMN_COUNT);
    fixture->scan.stacks[STACK_PROJECTIONS].dtype = DTYPE_FLOAT32;
    fill_region(fixture, STACK_FLATS, (struct range){2, 3}, (struct range){0, COLUMN_COUNT}, 0);
    fill_region(fixture, STACK_FLATS, (struct range){4, 6}, (struct range){3, 5}, 0);
    fill_region(fixture, STACK_PROJECTIONS, (struct range){6, 9}, (struct range){10, 13}, 0);
    fill_region(fixture, STACK_DARKS, (struct range){5, 6}, (struct range){16, 17}, DARK_LEVEL);
    fill_region(fixture, STACK_FLATS, (struct range){5, 6}, (struct range){16, 17}, DARK_LEVEL + 1);
    *get_pixel(fixture, STACK_PROJECTIONS, FRAME, 0, 5) = NAN;
    *get_pixel(fixture, STACK_PROJECTIONS, FRAME, 0, 0) = INFINITY;
    *get_pixel(fixture, STACK_PROJECTIONS, FRAME, 7, 6) = -3;

    float *sinograms = fixture_run(fixture, *state, 1, 16);
#define TRANSMISSION(row, column) get_transmission(fixture, FRAME, row, column)
    assert_sample(fixture, sinograms, FRAME, 0, 5, (TRANSMISSION(0, 4) + TRANSMISSION(0, 6)) / 2);
    assert_sample(fixture, sinograms, FRAME, 0, 0, TRANSMISSION(0, 1));
    assert_sample(fixture, sinograms, FRAME, 2, 7, (TRANSMISSION(1, 7) + TRANSMISSION(3, 7)) / 2);
    assert_sample(fixture, sinograms, FRAME, 4, 3,
                  (2 * TRANSMISSION(4, 2) + TRANSMISSION(4, 5)) / 3);
    assert_sample(fixture, sinograms, FRAME, 5, 16,
                  (TRANSMISSION(5, 15) + TRANSMISSION(5, 17)) / 2);
    assert_sample(fixture, sinograms, FRAME, 7, 6,
                  fmin(fmin(TRANSMISSION(7, 5), TRANSMISSION(7, 7)),
                       fmin(TRANSMISSION(6, 6), TRANSMISSION(8, 6))));
    assert_sample(fixture, sinograms, FRAME, 7, 11, 1e-5);
    assert_int_equal(fixture->counts.repaired, PROJECTION_COUNT * (COLUMN_COUNT + 4 + 1) + 2);
    assert_int_equal(fixture->counts.clamped, PROJECTION_COUNT * 9 + 1);
    free(sinograms);
    fixture_destroy(fixture);
}

static void enable_all_stages(struct fixture *fixture, enum stripe_method stripes)
{
    struct job_preprocess *job = &fixture->job.preprocess;
    job->outliers = OUTLIERS_MEDIAN;
    job->stripes = stripes;
    job->phase.method = PHASE_PAGANIN;
    job->phase.delta_beta.value = 20;
    fixture->params.geometry.tilt = -4;
}

static void inject_faults(struct fixture *fixture)
{
    const struct scan *scan = &fixture->scan;
    for (enum stack_kind stack = 0; stack < STACK_KINDS; stack++) {
        const size_t count = count_samples(scan, stack);
        for (size_t i = 0; i < count / 100; i++)
            fixture->values[stack][get_random_index(count)] = i % 2 ? 0 : 60000;
    }
    fill_region(fixture, STACK_FLATS, (struct range){scan->row_count / 2, scan->row_count / 2 + 1},
                (struct range){0, scan->column_count}, 0);
}

static void assert_same_bits(struct fixture *fixture, struct device *device)
{
    float *expected = fixture_run(fixture, device, fixture->scan.row_count, 64);
    const struct pixel_counts counts = fixture->counts;
    const size_t count = fixture->params.geometry.row_count *
                         fixture->params.geometry.projection_count *
                         fixture->params.geometry.column_count;
    for (size_t i = 0; i < count; i++)
        assert_true(isfinite(expected[i]));
    const struct {
        size_t slab_size, block_frame_count;
    } sizes[] = {{5, 3}, {11, 9}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        float *actual =
            fixture_run(fixture, device, sizes[i].slab_size, sizes[i].block_frame_count);
        assert_memory_equal(actual, expected, count * sizeof *actual);
        assert_memory_equal(&fixture->counts, &counts, sizeof counts);
        free(actual);
    }
    free(expected);
}

static void test_bits_depend_on_neither_slab_size_nor_block_size(void **state)
{
    struct fixture *fixture = fixture_create(19, 91, 45);
    inject_faults(fixture);
    assert_same_bits(fixture, *state);
    fixture->job.preprocess.outliers = OUTLIERS_MEDIAN;
    /* A spot of 4 x 4 pixels that is in three consecutive frames, at each position. */
    for (size_t frame = 0; frame < 19; frame++)
        for (size_t i = 0; i < 16; i++)
            *get_pixel(fixture, STACK_PROJECTIONS, frame, frame / 3 * 12 + i / 4, 20 + i % 4) =
                60000;
    assert_same_bits(fixture, *state);
    assert_true(fixture->counts.outliers > 0);
    fixture->params.geometry.tilt = 9;
    assert_same_bits(fixture, *state);
    enable_all_stages(fixture, STRIPES_ALL);
    fixture->params.geometry.binning = 2;
    assert_same_bits(fixture, *state);
    fixture_destroy(fixture);
}

static void test_smallest_detectors_pass_every_stage(void **state)
{
    const size_t shapes[][2] = {{1, 1}, {1, 9}, {2, 2}, {6, 3}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        struct fixture *fixture = fixture_create(17, shapes[i][0], shapes[i][1]);
        enable_all_stages(fixture, i % 2 ? STRIPES_ALL : STRIPES_SORTING);
        inject_faults(fixture);
        assert_same_bits(fixture, *state);
        fixture_destroy(fixture);
    }
}

/* Columns that hold the same values in different orders have nothing to smooth but an offset. */
static void test_sorting_removes_an_offset_at_any_projection_count(void **state)
{
    constexpr int COLUMN_COUNT = 15;
    constexpr int STRIPE_COLUMN = 7;
    const size_t counts[] = {1, 8, 9, 100, 2048, 2049, 9000};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        const size_t count = counts[i];
        struct fixture *fixture = fixture_create(count, 1, COLUMN_COUNT);
        fixture->scan.stacks[STACK_PROJECTIONS].dtype = (struct dtype){DTYPE_SIGNED, 4, false};
        fixture->job.input.signal = SIGNAL_ATTENUATION;
        fixture->job.preprocess.stripes = STRIPES_SORTING;
        double *values = fixture->values[STACK_PROJECTIONS];
        for (size_t j = 0; j < count * COLUMN_COUNT; j++) {
            const size_t rank = (j / COLUMN_COUNT * 7919 + j % COLUMN_COUNT * 31) % count;
            values[j] =
                (double)(rank - rank % 2) - 50 + (j % COLUMN_COUNT == STRIPE_COLUMN ? 333 : 0);
        }
        float *sinogram = fixture_run(fixture, *state, 1, 4000);
        for (size_t j = 0; j < count * COLUMN_COUNT; j++)
            assert_true(sinogram[j] == values[j] - (j % COLUMN_COUNT == STRIPE_COLUMN ? 333 : 0));
        free(sinogram);
        fixture_destroy(fixture);
    }
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_dtype_and_byte_order_matches_the_formula),
        cmocka_unit_test(test_negative_samples_keep_their_sign),
        cmocka_unit_test(test_constants_replace_missing_stacks),
        cmocka_unit_test(test_faulty_pixels_are_replaced_and_counted),
        cmocka_unit_test(test_bits_depend_on_neither_slab_size_nor_block_size),
        cmocka_unit_test(test_smallest_detectors_pass_every_stage),
        cmocka_unit_test(test_sorting_removes_an_offset_at_any_projection_count)};
    return cmocka_run_group_tests(tests, open_device, close_device);
}
