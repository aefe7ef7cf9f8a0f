/* The scheduler and the pipeline on frames in memory, and the thread pool and the channel. cmocka's
 * assertions are for the main thread only, so callbacks record what they observe. */
#include "base/channel.h"
#include "device_fixture.h"
#include "preprocess_fixture.h"
#include "reconstruct/method_registry.h"

#include <stdatomic.h>

constexpr int PROJECTION_COUNT = 10;
constexpr int ROW_COUNT = 12;
constexpr int COLUMN_COUNT = 16;
constexpr size_t SINOGRAM_SAMPLES = PROJECTION_COUNT * COLUMN_COUNT;
constexpr size_t SINOGRAM_BYTES = SINOGRAM_SAMPLES * sizeof(float);

/* cmocka redefines the macro `fail`. */
static bool inject_error(struct error *error, enum status status, const char *message)
{
    error_set(error, status, "%s", message);
    return false;
}

static struct fixture *create_small_fixture()
{
    return fixture_create(PROJECTION_COUNT, ROW_COUNT, COLUMN_COUNT);
}

static void test_any_batch_size_gives_the_same_bits(void **state)
{
    struct fixture *fixture = create_small_fixture();
    struct recon_params params;
    struct error error = {};
    assert_true(recon_params_create(&params, &fixture->job, &fixture->scan,
                                    &(struct resolved_params){.center = 7.25}, nullptr, &error));
    const size_t batch_sizes[] = {ROW_COUNT, 1, 5};
    float *volumes[COUNT_OF(batch_sizes)];
    for (size_t i = 0; i < COUNT_OF(batch_sizes); i++) {
        struct pipeline_setup setup = fixture_prepare_setup(fixture, *state, batch_sizes[i], 3 + i);
        setup.params = &params;
        setup.method = method_from_job(&fixture->job);
        volumes[i] = compute_slices(&setup, &fixture->counts);
        assert_true(fabsf(volumes[i][COLUMN_COUNT * COLUMN_COUNT / 2]) > 0);
        assert_memory_equal(volumes[i], volumes[0],
                            ROW_COUNT * recon_params_get_slice_bytes(&params));
    }
    for (size_t i = 0; i < COUNT_OF(batch_sizes); i++)
        free(volumes[i]);
    recon_params_destroy(&params);
    fixture_destroy(fixture);
}

/* Forwards to another source, and fails at read number `failing_read` unless that is 0. */
struct counting_source {
    const struct frame_source *inner;
    size_t read_count, failing_read;
};

static bool read_and_count(void *state, const struct frame_region *region, void *destination,
                           struct error *error)
{
    struct counting_source *source = state;
    if (++source->read_count == source->failing_read)
        return inject_error(error, STATUS_INVALID, "source error");
    return frame_source_read(source->inner, region, destination, error);
}

static void test_slabs_with_the_same_footprint_are_read_once(void **state)
{
    struct fixture *fixture = create_small_fixture();
    float *expected = fixture_run(fixture, *state, ROW_COUNT, PROJECTION_COUNT);
    struct pipeline_setup setup = fixture_prepare_setup(fixture, *state, 1, PROJECTION_COUNT);
    struct counting_source counter = {.inner = setup.source};
    setup.source = &(struct frame_source){&fixture->scan, &counter, .read = read_and_count};
    const size_t slices[] = {2, 2, 2, 2, 7, 7, 8}, distinct_count = 3;
    setup.selection =
        (struct slice_selection){.slices = index_list_from_array(slices, COUNT_OF(slices)),
                                 .outputs = {0, COUNT_OF(slices)}};
    float *actual = compute_slices(&setup, &fixture->counts);
    for (size_t i = 0; i < COUNT_OF(slices); i++)
        assert_memory_equal(actual + i * SINOGRAM_SAMPLES, expected + slices[i] * SINOGRAM_SAMPLES,
                            SINOGRAM_BYTES);
    assert_int_equal(counter.read_count, distinct_count * STACK_KINDS);
    free(actual);
    free(expected);
    fixture_destroy(fixture);
}

/* Fails at write number `failing_write` unless that is 0. */
struct counting_sink {
    size_t write_count, failing_write;
    size_t slice_count, checkpointed_count;
    bool is_stopping;
};

static bool write_and_count(void *state, const struct slab *slab, struct error *error)
{
    struct counting_sink *sink = state;
    slab_release(slab);
    if (++sink->write_count == sink->failing_write)
        return inject_error(error, STATUS_FAILED, "sink error");
    sink->slice_count += range_get_length(slab->range);
    return true;
}

static bool record_checkpoint(void *state, struct progress_counts progress, bool is_stopping,
                              struct error *)
{
    struct counting_sink *sink = state;
    sink->checkpointed_count = progress.slices;
    sink->is_stopping = is_stopping;
    return true;
}

static void assert_run_fails(const struct pipeline_setup *setup, struct counting_sink *counter,
                             enum status expected_status, const char *expected_message)
{
    const struct slab_sink sink = {.state = counter,
                                   .max_in_flight = 1,
                                   .write = write_and_count,
                                   .checkpoint = record_checkpoint};
    struct error error = {};
    assert_false(pipeline_run(setup, &sink, &(struct pipeline_totals){}, &error));
    assert_int_equal(error.status, expected_status);
    if (!strstr(error.message, expected_message))
        fail_msg("expected \"%s\" in \"%s\"", expected_message, error.message);
}

static void test_source_error_ends_the_run(void **state)
{
    struct fixture *fixture = create_small_fixture();
    struct pipeline_setup setup = fixture_prepare_setup(fixture, *state, 1, PROJECTION_COUNT);
    for (size_t failing_read = 1; failing_read <= ROW_COUNT * STACK_KINDS; failing_read += 7) {
        struct counting_source source = {&fixture->source, .failing_read = failing_read};
        setup.source = &(struct frame_source){&fixture->scan, &source, .read = read_and_count};
        struct counting_sink sink = {};
        assert_run_fails(&setup, &sink, STATUS_INVALID, "source error");
        assert_int_equal(source.read_count, failing_read);
        assert_true(sink.slice_count <= (failing_read - 1) / STACK_KINDS);
    }
    fixture_destroy(fixture);
}

static void test_sink_error_ends_the_run(void **state)
{
    struct fixture *fixture = create_small_fixture();
    const struct pipeline_setup setup = fixture_prepare_setup(fixture, *state, 1, 4);
    for (size_t failing_write = 1; failing_write <= ROW_COUNT; failing_write += ROW_COUNT - 1) {
        struct counting_sink sink = {.failing_write = failing_write};
        assert_run_fails(&setup, &sink, STATUS_FAILED, "sink error");
        assert_int_equal(sink.write_count, failing_write);
        assert_int_equal(sink.checkpointed_count, failing_write - 1);
    }
    fixture_destroy(fixture);
}

static bool has_five_slices(void *cancel_data)
{
    const struct counting_sink *sink = cancel_data;
    return sink->slice_count >= 5;
}

static void test_cancellation_stops_after_a_checkpointed_round(void **state)
{
    struct fixture *fixture = create_small_fixture();
    struct counting_sink sink = {};
    fixture->context = (struct context){.is_cancelled = has_five_slices, .cancel_data = &sink};
    const struct pipeline_setup setup = fixture_prepare_setup(fixture, *state, 2, 4);
    assert_run_fails(&setup, &sink, STATUS_STOPPED, "after 6 of 12 slices");
    assert_int_equal(sink.slice_count, 6);
    assert_int_equal(sink.checkpointed_count, 6);
    assert_true(sink.is_stopping);
    fixture_destroy(fixture);
}

/* What the probe stage observed. It copies its input, as binning by 1 does. */
static struct probe_log {
    enum signal_domain source_domain, destination_domain;
    size_t frame_count, misindexed_block_count, prepass_count;
    uint16_t prepass_sample;
} probe_log;

static bool is_always_enabled(const struct recon_params *)
{
    return true;
}

static struct range add_margin(const struct recon_params *params, struct range rows)
{
    return expand_rows(rows, 2, params->geometry.row_count);
}

static void *create_probe(struct workspace *workspace, const struct recon_params *params,
                          const struct preprocess_limits *limits, const void *prepass_result)
{
    if (prepass_result)
        probe_log.prepass_sample = *(const uint16_t *)prepass_result;
    return binning_stage.create(workspace, params, limits, nullptr);
}

static void enqueue_probe(void *state, const struct recon_params *params,
                          const struct pixel_counters *counters, const struct image_view *source,
                          const struct image_view *destination)
{
    const size_t expected_projection = probe_log.frame_count % PROJECTION_COUNT;
    probe_log.misindexed_block_count += source->first_projection != expected_projection ||
                                        destination->first_projection != expected_projection;
    probe_log.frame_count += source->frame_count;
    probe_log.source_domain = source->domain;
    probe_log.destination_domain = destination->domain;
    binning_stage.enqueue(state, params, counters, source, destination);
}

/* Also clears probe_log. */
static struct stage create_probe_stage(enum signal_domain input_domain)
{
    probe_log = (struct probe_log){};
    return (struct stage){.label = "probe",
                          .input_domain = input_domain,
                          .output_domain = DOMAIN_ANY,
                          .is_enabled = is_always_enabled,
                          .get_input_rows = add_margin,
                          .create = create_probe,
                          .enqueue = enqueue_probe};
}

static void enable_phase_retrieval(struct job *job, bool is_enabled)
{
    job->preprocess.phase.method = is_enabled ? PHASE_PAGANIN : PHASE_NONE;
    job->preprocess.phase.delta_beta.value = 20;
}

static void test_stage_receives_its_domain_and_projection_index(void **state)
{
    constexpr int SLAB_COUNT = 2;
    const struct {
        bool follows_paganin;
        enum signal_domain declared, expected;
    } cases[] = {{false, DOMAIN_ANY, DOMAIN_TRANSMISSION},
                 {false, DOMAIN_TRANSMISSION, DOMAIN_TRANSMISSION},
                 {false, DOMAIN_ATTENUATION, DOMAIN_ATTENUATION},
                 {true, DOMAIN_ANY, DOMAIN_ATTENUATION},
                 {true, DOMAIN_ATTENUATION, DOMAIN_ATTENUATION}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct fixture *fixture = create_small_fixture();
        enable_phase_retrieval(&fixture->job, cases[i].follows_paganin);
        float *expected = fixture_run(fixture, *state, ROW_COUNT / SLAB_COUNT, 4);
        const struct stage probe = create_probe_stage(cases[i].declared);
        fixture->stages = (struct stage_list){.stages = {&phase_stage, &probe}};
        float *actual = fixture_run(fixture, *state, ROW_COUNT / SLAB_COUNT, 4);

        assert_int_equal(probe_log.source_domain, cases[i].expected);
        assert_int_equal(probe_log.destination_domain, DOMAIN_ATTENUATION);
        assert_int_equal(probe_log.frame_count, SLAB_COUNT * PROJECTION_COUNT);
        assert_int_equal(probe_log.misindexed_block_count, 0);
        /* -log is taken exactly once. Its scalar and vector forms may round differently. */
        for (size_t j = 0; j < ROW_COUNT * SINOGRAM_SAMPLES; j++)
            assert_true(fabsf(actual[j] - expected[j]) < 1e-6f);
        free(actual);
        free(expected);
        fixture_destroy(fixture);
    }
}

static void test_stage_that_needs_transmission_cannot_follow_attenuation(void **state)
{
    struct fixture *fixture = create_small_fixture();
    const struct stage probe = create_probe_stage(DOMAIN_TRANSMISSION);
    fixture->stages = (struct stage_list){.stages = {&phase_stage, &probe}};
    const struct pipeline_setup setup = fixture_prepare_setup(fixture, *state, 1, 4);
    fixture->job.input.signal = SIGNAL_ATTENUATION;
    assert_run_fails(&setup, &(struct counting_sink){}, STATUS_INVALID,
                     "probe needs transmission, but receives attenuation from input.signal");
    fixture->job.input.signal = SIGNAL_COUNTS;
    enable_phase_retrieval(&fixture->job, true);
    assert_run_fails(&setup, &(struct counting_sink){}, STATUS_INVALID,
                     "probe needs transmission, but receives attenuation from stage phase");
    fixture_destroy(fixture);
}

static void *read_last_row(const struct context *, const struct frame_source *source,
                           const struct recon_params *, size_t *result_bytes, struct error *error)
{
    const struct frame_region region = {STACK_PROJECTIONS,
                                        {.count = 1, .first = PROJECTION_COUNT - 1, .step = 1},
                                        {ROW_COUNT - 1, ROW_COUNT}};
    probe_log.prepass_count++;
    *result_bytes = frame_region_get_bytes(&region, source->scan);
    void *row = allocate_array(*result_bytes, 1, error);
    if (row && frame_source_read(source, &region, row, error))
        return row;
    free(row);
    return nullptr;
}

static void test_prepass_runs_once_and_create_receives_its_result(void **state)
{
    constexpr int MARKER_VALUE = 77;
    struct fixture *fixture = create_small_fixture();
    *get_pixel(fixture, STACK_PROJECTIONS, PROJECTION_COUNT - 1, ROW_COUNT - 1, 0) = MARKER_VALUE;
    struct stage probe = create_probe_stage(DOMAIN_ANY);
    probe.run_prepass = read_last_row;
    fixture->stages = (struct stage_list){.stages = {&probe}};
    struct pipeline_setup setup = fixture_prepare_setup(fixture, *state, 1, 4);
    setup.selection.outputs.end = 2;
    struct counting_source source = {&fixture->source, .failing_read = 1};
    setup.source = &(struct frame_source){&fixture->scan, &source, .read = read_and_count};
    assert_run_fails(&setup, &(struct counting_sink){}, STATUS_INVALID,
                     "pre-pass of stage probe: source error");

    probe_log.prepass_count = 0;
    for (int run = 0; run < 2; run++) {
        probe_log.prepass_sample = 0;
        free(compute_slices(&setup, &fixture->counts));
        assert_int_equal(probe_log.prepass_sample, MARKER_VALUE);
        assert_int_equal(probe_log.prepass_count, 1);
    }
    fixture_destroy(fixture);
}

constexpr int LOOP_LENGTH = 40;

struct nested_loop {
    struct thread_pool *pool;
    size_t call_counts[LOOP_LENGTH][LOOP_LENGTH];
};

static bool increment_count(void *user_data, size_t index, struct error *)
{
    size_t *call_counts = user_data;
    call_counts[index]++;
    return true;
}

static bool run_inner_loop(void *user_data, size_t index, struct error *error)
{
    struct nested_loop *loop = user_data;
    return thread_pool_run(loop->pool, LOOP_LENGTH, increment_count, loop->call_counts[index],
                           error);
}

static bool run_outer_loop(void *user_data, struct error *error)
{
    struct nested_loop *loop = user_data;
    return thread_pool_run(loop->pool, LOOP_LENGTH, run_inner_loop, loop, error);
}

static void test_pool_runs_each_task_of_concurrent_nested_loops_once(void **)
{
    struct error error = {};
    struct thread_pool *pool = thread_pool_create(4, &error);
    struct nested_loop loops[] = {{.pool = pool}, {.pool = pool}, {.pool = nullptr}};
    struct thread threads[COUNT_OF(loops)] = {};
    for (size_t i = 0; i < COUNT_OF(loops); i++)
        assert_true(thread_start(&threads[i], run_outer_loop, &loops[i], &error));
    for (size_t i = 0; i < COUNT_OF(loops); i++) {
        assert_true(thread_join(&threads[i], &error));
        for (size_t j = 0; j < LOOP_LENGTH * LOOP_LENGTH; j++)
            assert_int_equal(loops[i].call_counts[j / LOOP_LENGTH][j % LOOP_LENGTH], 1);
    }
    thread_pool_destroy(pool);
}

static bool fail_task(void *user_data, size_t, struct error *error)
{
    atomic_size_t *call_count = user_data;
    ++*call_count;
    return inject_error(error, STATUS_INVALID, "task error");
}

static void test_task_error_cancels_the_remaining_tasks(void **)
{
    constexpr int THREAD_COUNT = 4;
    struct error error = {};
    struct thread_pool *pool = thread_pool_create(THREAD_COUNT, &error);
    atomic_size_t call_count = 0;
    assert_false(thread_pool_run(pool, LOOP_LENGTH, fail_task, &call_count, &error));
    assert_string_equal(error.message, "task error");
    assert_in_range(call_count, 1, THREAD_COUNT);
    thread_pool_destroy(pool);
}

/* Increments each item of the first channel and sends it to the second, until the first closes. */
static bool relay_items(void *user_data, struct error *)
{
    struct channel **channels = user_data;
    for (size_t *item; (item = channel_receive(channels[0]));) {
        ++*item;
        channel_send(channels[1], item);
    }
    channel_close(channels[1]);
    return true;
}

static void test_channel_keeps_order_and_drains_after_closing(void **)
{
    constexpr int CAPACITY = 3;
    struct error error = {};
    struct channel *channels[] = {channel_create(CAPACITY, &error),
                                  channel_create(CAPACITY, &error)};
    struct thread thread = {};
    assert_true(thread_start(&thread, relay_items, channels, &error));
    assert_null(channel_receive_with_timeout(channels[1], 0.01));
    size_t items[CAPACITY] = {};
    for (size_t round = 1; round <= LOOP_LENGTH; round++) {
        for (size_t i = 0; i < CAPACITY; i++)
            channel_send(channels[0], &items[i]);
        if (round == LOOP_LENGTH)
            channel_close(channels[0]);
        for (size_t i = 0; i < CAPACITY; i++) {
            assert_ptr_equal(channel_receive(channels[1]), &items[i]);
            assert_int_equal(items[i], round);
        }
    }
    assert_null(channel_receive(channels[1]));
    assert_true(thread_join(&thread, &error));
    channel_destroy(channels[0]);
    channel_destroy(channels[1]);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_any_batch_size_gives_the_same_bits),
        cmocka_unit_test(test_slabs_with_the_same_footprint_are_read_once),
        cmocka_unit_test(test_source_error_ends_the_run),
        cmocka_unit_test(test_sink_error_ends_the_run),
        cmocka_unit_test(test_cancellation_stops_after_a_checkpointed_round),
        cmocka_unit_test(test_stage_receives_its_domain_and_projection_index),
        cmocka_unit_test(test_stage_that_needs_transmission_cannot_follow_attenuation),
        cmocka_unit_test(test_prepass_runs_once_and_create_receives_its_result),
        cmocka_unit_test(test_pool_runs_each_task_of_concurrent_nested_loops_once),
        cmocka_unit_test(test_task_error_cancels_the_remaining_tasks),
        cmocka_unit_test(test_channel_keeps_order_and_drains_after_closing)};
    return cmocka_run_group_tests(tests, open_device, close_device);
}
