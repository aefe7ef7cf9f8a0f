#include "bench/write_benchmark.h"

#include <glob.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "output_fixture.h"

static size_t get_random_up_to(size_t max)
{
    static uint64_t state = 2027;
    state = state * UINT64_C(6364136223846793005) + 1;
    return 1 + (size_t)(state >> 33) % max;
}

static void store_file(struct fixture *fixture, const char *name, const char *content, size_t bytes)
{
    assert_accepted(file_write_atomically(get_path(fixture, name), content, bytes, &fixture->error),
                    &fixture->error);
}

static void store_user_file(struct fixture *fixture, const char *name)
{
    store_file(fixture, name, "user data", strlen("user data"));
}

static void assert_user_file_kept(struct fixture *fixture, const char *name)
{
    char *content = load_file(fixture, name, nullptr);
    assert_string_equal(content, "user data");
    free(content);
}

static void truncate_first_match(const struct fixture *fixture, const char *pattern)
{
    glob_t matches;
    assert_int_equal(glob(get_path(fixture, pattern), 0, nullptr, &matches), 0);
    assert_int_equal(truncate(matches.gl_pathv[0], 16), 0);
    globfree(&matches);
}

static void random_stops_give_the_same_volume_and_preview(void **state)
{
    struct fixture *fixture = *state;
    for (size_t trial = 0; trial < 27; trial++) {
        reset_fixture(fixture, trial % FORMAT_COUNT);
        fixture->job.output.dtype = (enum voxel_type)(trial / FORMAT_COUNT % 3);
        set_shape(fixture, get_random_up_to(60), get_random_up_to(9),
                  get_random_up_to(trial % 2 ? 9 : 1600));
        const struct job job = fixture->job;
        const struct volume_grid grid = fixture->grid;
        assert_accepted(run_to_completion(fixture), &fixture->error);
        size_t bytes, resumed_bytes;
        char *preview = load_file(fixture, "out.png", &bytes);

        reset_fixture(fixture, SINGLE);
        fixture->job = job;
        fixture->grid = grid;
        for (size_t stop_count = get_random_up_to(4); stop_count > 0; stop_count--) {
            fixture->slab_size = get_random_up_to(11);
            fixture->chunk_size = get_random_up_to(fixture->slab_size);
            run_and_stop(fixture, get_random_up_to(3));
            assert_int_equal(read_state(fixture).resumed_slice_count, fixture->written_count);
            assert_int_not_equal(access(fixture->output_path, F_OK), 0);
        }
        assert_accepted(run_to_completion(fixture), &fixture->error);
        assert_memory_equal(&fixture->state.stored.center, &RESOLVED.center, sizeof(double));
        assert_true(isnan(fixture->state.stored.center_confidence));
        assert_finished(fixture);
        char *resumed_preview = load_file(fixture, "out.png", &resumed_bytes);
        assert_int_equal(resumed_bytes, bytes);
        assert_memory_equal(resumed_preview, preview, bytes);
        free(resumed_preview);
        free(preview);
    }
}

static void a_truncated_log_only_loses_its_last_checkpoints(void **state)
{
    struct fixture *fixture = *state;
    for (size_t trial = 0; trial < 18; trial++) {
        reset_fixture(fixture, trial % FORMAT_COUNT);
        run_and_stop(fixture, 2);
        fixture->slab_size = 1;
        run_and_stop(fixture, 5);
        struct stat log_status;
        assert_int_equal(stat(get_path(fixture, "out.h5.progress"), &log_status), 0);
        const off_t removed_bytes = (off_t)get_random_up_to((size_t)log_status.st_size / 2);
        assert_int_equal(
            truncate(get_path(fixture, "out.h5.progress"), log_status.st_size - removed_bytes), 0);
        assert_accepted(run_to_completion(fixture), &fixture->error);
        assert_in_range(fixture->state.resumed_slice_count, 0, 8);
        assert_finished(fixture);
    }
}

static void a_job_has_at_least_ten_checkpoints(void **state)
{
    struct fixture *fixture = *state;
    const size_t round_counts[] = {11, 19, 21, 41};
    for (size_t i = 0; i < COUNT_OF(round_counts); i++) {
        reset_fixture(fixture, i % FORMAT_COUNT);
        set_shape(fixture, round_counts[i] * fixture->slab_size, 2, 2);
        assert_accepted(begin_output(fixture), &fixture->error);
        for (size_t round = 1; round < round_counts[i]; round++) {
            assert_accepted(write_round(fixture, false), &fixture->error);
            /* One interval may be syncing while the next is written. */
            const size_t lag = (2 * (round_counts[i] / 10) - 1) * fixture->slab_size;
            assert_in_range(fixture->written_count - read_state(fixture).resumed_slice_count, 0,
                            lag);
        }
        close_output(fixture);
    }
}

static void another_jobs_partial_is_never_resumed(void **state)
{
    struct fixture *fixture = *state;
    for (size_t trial = 0; trial < 3 * FORMAT_COUNT; trial++) {
        reset_fixture(fixture, trial % FORMAT_COUNT);
        run_and_stop(fixture, 3);
        set_key(&fixture->job, "device.batch", "7");
        assert_int_equal(read_state(fixture).resumed_slice_count, 6);
        if (trial / FORMAT_COUNT == 0)
            set_key(&fixture->job, "reconstruction.filter", "hann");
        else if (trial / FORMAT_COUNT == 1)
            fixture->input_identity = "the scan, changed";
        else
            set_format(fixture, (trial + 1) % FORMAT_COUNT);
        fixture->voxel_seed = 1;
        assert_rejected(run_to_completion(fixture), &fixture->error,
                        "set output.overwrite to discard it");
        fixture->job.output.overwrite = true;
        assert_accepted(run_to_completion(fixture), &fixture->error);
        assert_int_equal(fixture->state.resumed_slice_count, 0);
        assert_finished(fixture);
    }
}

static void a_partial_that_lost_slices_is_restarted(void **state)
{
    struct fixture *fixture = *state;
    const char *const patterns[] = {"out.h5.partial", "out.h5.parts-*/*", "out.h5.partial/slice*"};
    for (size_t format = 0; format < FORMAT_COUNT; format++) {
        reset_fixture(fixture, format);
        run_and_stop(fixture, 3);
        truncate_first_match(fixture, patterns[format]);
        assert_accepted(run_to_completion(fixture), &fixture->error);
        assert_int_equal(fixture->state.resumed_slice_count, 0);
        assert_finished(fixture);
    }
}

static void resume_recomputes_from_the_checkpoint_before_a_lost_slice(void **state)
{
    struct fixture *fixture = *state;
    const char *const patterns[] = {"out.h5.partial", "out.h5.parts-*/part_001_*",
                                    "out.h5.partial/slice_00007.tif"};
    for (size_t format = 0; format < FORMAT_COUNT; format++) {
        reset_fixture(fixture, format);
        run_and_stop(fixture, 3);
        size_t byte_count;
        char *early_copy =
            format == SINGLE ? load_file(fixture, patterns[SINGLE], &byte_count) : nullptr;
        run_and_stop(fixture, 1);
        run_and_stop(fixture, 1);
        if (early_copy)
            store_file(fixture, patterns[SINGLE], early_copy, byte_count);
        else
            truncate_first_match(fixture, patterns[format]);
        free(early_copy);
        run_and_stop(fixture, 1);
        assert_int_equal(fixture->state.resumed_slice_count, 6);
        assert_int_equal(fixture->sink.repaired_pixels, 18);
        assert_accepted(run_to_completion(fixture), &fixture->error);
        assert_int_equal(fixture->state.resumed_slice_count, 8);
        assert_finished(fixture);
    }
}

static void a_partial_truncated_while_written_is_not_committed(void **state)
{
    struct fixture *fixture = *state;
    const char *const patterns[] = {"out.h5.partial", "out.h5.parts-*/*", "out.h5.partial/slice*"};
    for (size_t format = 0; format < FORMAT_COUNT; format++) {
        reset_fixture(fixture, format);
        assert_accepted(begin_output(fixture), &fixture->error);
        assert_accepted(write_round(fixture, true), &fixture->error);
        truncate_first_match(fixture, patterns[format]);
        assert_rejected(finish_output(fixture), &fixture->error,
                        "is incomplete; run the job again");
        close_output(fixture);
        assert_int_not_equal(access(fixture->output_path, F_OK), 0);
        assert_accepted(run_to_completion(fixture), &fixture->error);
        assert_finished(fixture);
    }
}

static void a_job_leaves_a_replaced_partial_to_its_new_owner(void **state)
{
    struct fixture *fixture = *state;
    for (size_t format = 0; format < FORMAT_COUNT; format++) {
        reset_fixture(fixture, format);
        assert_accepted(begin_output(fixture), &fixture->error);
        assert_int_equal(nftw(fixture->directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
        struct fixture *second = malloc(sizeof *second);
        assert_non_null(second);
        *second = *fixture;
        second->voxel_seed = 1;
        assert_accepted(begin_output(second), &second->error);
        assert_accepted(write_round(second, true), &second->error);
        assert_false(finish_output(fixture));
        close_output(fixture);
        assert_int_not_equal(access(fixture->output_path, F_OK), 0);
        assert_accepted(finish_output(second), &second->error);
        close_output(second);
        assert_finished(second);
        free(second);
    }
}

static void a_removed_log_is_restored(void **state)
{
    struct fixture *fixture = *state;
    reset_fixture(fixture, SINGLE);
    assert_accepted(begin_output(fixture), &fixture->error);
    assert_accepted(write_round(fixture, true), &fixture->error);
    assert_int_equal(unlink(get_path(fixture, "out.h5.progress")), 0);
    assert_accepted(write_round(fixture, true), &fixture->error);
    close_output(fixture);
    assert_accepted(run_to_completion(fixture), &fixture->error);
    assert_int_equal(fixture->state.resumed_slice_count, 4);
    assert_finished(fixture);
}

static void assert_modes(const struct fixture *fixture, const char *pattern, mode_t mask,
                         mode_t expected)
{
    glob_t matches;
    assert_int_equal(glob(get_path(fixture, pattern), 0, nullptr, &matches), 0);
    for (size_t i = 0; i < matches.gl_pathc; i++) {
        struct stat status;
        assert_int_equal(stat(matches.gl_pathv[i], &status), 0);
        assert_int_equal(status.st_mode & mask, expected);
    }
    globfree(&matches);
}

static void overwriting_keeps_the_mode(void **state)
{
    struct fixture *fixture = *state;
    const char *const voxel_files[] = {"out.h5", "out.h5.parts-*/*", "out.h5/*"};
    const mode_t previous_umask = umask(022);
    for (size_t trial = 0; trial < FORMAT_COUNT * FORMAT_COUNT; trial++) {
        const size_t old_format = trial % FORMAT_COUNT, new_format = trial / FORMAT_COUNT;
        reset_fixture(fixture, old_format);
        assert_accepted(run_to_completion(fixture), &fixture->error);
        assert_int_equal(chmod(fixture->output_path, old_format == TIFF ? 0750 : 0440), 0);
        if (old_format == TIFF)
            assert_int_equal(chmod(get_path(fixture, "out.h5/tomolith.h5"), 0440), 0);
        set_format(fixture, new_format);
        fixture->input_identity = "another scan";
        fixture->job.output.overwrite = true;
        run_and_stop(fixture, 2);
        assert_modes(fixture, "out.h5.partial", 0627, 0600);
        assert_modes(fixture, "out.h5.progress", ACCESSPERMS, 0640);
        assert_accepted(run_to_completion(fixture), &fixture->error);
        assert_modes(fixture, "out.h5", ACCESSPERMS, new_format == TIFF ? 0750 : 0440);
        assert_modes(fixture, voxel_files[new_format], ACCESSPERMS, 0440);
        assert_modes(fixture, "out*", S_IRWXO, 0);
        assert_finished(fixture);
    }
    umask(previous_umask);
}

static void corrupted_metadata_invalidate_no_slices(void **state)
{
    struct fixture *fixture = *state;
    const char *const files[] = {"out.h5.partial", "out.h5.partial", "out.h5.partial/tomolith.h5"};
    for (size_t format = 0; format < FORMAT_COUNT; format++) {
        reset_fixture(fixture, format);
        run_and_stop(fixture, 6);
        size_t bytes;
        char *content = load_file(fixture, files[format], &bytes);
        memset(content, 0xee, size_min(bytes, 1024));
        store_file(fixture, files[format], content, bytes + 1);
        free(content);
        assert_accepted(run_to_completion(fixture), &fixture->error);
        assert_int_equal(fixture->state.resumed_slice_count, 12);
        assert_finished(fixture);
    }
}

static void an_output_is_replaced_only_on_request_and_when_finished(void **state)
{
    struct fixture *fixture = *state;
    for (size_t trial = 0; trial < FORMAT_COUNT * FORMAT_COUNT; trial++) {
        reset_fixture(fixture, trial % FORMAT_COUNT);
        assert_accepted(run_to_completion(fixture), &fixture->error);
        const struct job first_job = fixture->job;
        set_key(&fixture->job, "geometry.center", "2.5");
        assert_rejected(run_to_completion(fixture), &fixture->error,
                        "geometry.center was auto, now 2.5");

        set_format(fixture, trial / FORMAT_COUNT);
        fixture->job.output.overwrite = true;
        fixture->voxel_seed = 1;
        run_and_stop(fixture, 2);
        const struct job second_job = fixture->job;
        fixture->job = first_job;
        fixture->voxel_seed = 0;
        assert_accepted(run_to_completion(fixture), &fixture->error);
        assert_true(fixture->state.is_complete);
        assert_voxels(fixture);

        fixture->job = second_job;
        fixture->voxel_seed = 1;
        assert_accepted(run_to_completion(fixture), &fixture->error);
        assert_int_equal(fixture->state.resumed_slice_count, 4);
        assert_finished(fixture);
    }
}

static void an_output_that_lost_a_file_is_not_complete(void **state)
{
    struct fixture *fixture = *state;
    const char *const patterns[] = {"out.h5", "out.h5.parts-*/*", "out.h5/slice*"};
    for (size_t format = PARTS; format <= TIFF; format++) {
        reset_fixture(fixture, format);
        assert_accepted(run_to_completion(fixture), &fixture->error);
        truncate_first_match(fixture, patterns[format]);
        assert_rejected(run_to_completion(fixture), &fixture->error, "is truncated");
        fixture->job.output.overwrite = true;
        assert_accepted(run_to_completion(fixture), &fixture->error);
        assert_finished(fixture);
    }
}

static void foreign_files_are_kept(void **state)
{
    struct fixture *fixture = *state;
    const char *const names[] = {"out.h5", "out.h5.partial", "out.h5.progress"};
    for (size_t trial = 0; trial < COUNT_OF(names) * FORMAT_COUNT; trial++) {
        reset_fixture(fixture, trial % FORMAT_COUNT);
        fixture->job.output.overwrite = true;
        store_user_file(fixture, names[trial / FORMAT_COUNT]);
        assert_rejected(run_to_completion(fixture), &fixture->error, names[trial / FORMAT_COUNT]);
        assert_user_file_kept(fixture, names[trial / FORMAT_COUNT]);
        assert_int_equal(count_files(fixture), 1);
    }

    reset_fixture(fixture, TIFF);
    store_user_file(fixture, "out.png");
    assert_accepted(run_to_completion(fixture), &fixture->error);
    assert_user_file_kept(fixture, "out.png");
    assert_int_equal(access(get_path(fixture, "out.h5.preview.png"), F_OK), 0);
    store_user_file(fixture, "out.h5/slice_00003_labels.tif");
    fixture->input_identity = "another scan";
    fixture->job.output.overwrite = true;
    assert_rejected(run_to_completion(fixture), &fixture->error, "slice_00003_labels.tif");
}

static void a_file_created_during_the_job_is_kept_and_so_is_the_partial(void **state)
{
    struct fixture *fixture = *state;
    reset_fixture(fixture, SINGLE);
    assert_accepted(begin_output(fixture), &fixture->error);
    store_user_file(fixture, "out.h5");
    assert_rejected(finish_output(fixture), &fixture->error, "tomolith did not write it");
    output_abandon(fixture->output);
    close_output(fixture);
    assert_user_file_kept(fixture, "out.h5");
    assert_int_equal(unlink(fixture->output_path), 0);
    assert_int_equal(read_state(fixture).resumed_slice_count, 12);
}

static void replacing_a_copied_master_keeps_the_parts(void **state)
{
    struct fixture *fixture = *state;
    reset_fixture(fixture, PARTS);
    assert_accepted(run_to_completion(fixture), &fixture->error);
    text_format(fixture->output_path, sizeof fixture->output_path, "%s",
                get_path(fixture, "copy.h5"));
    assert_int_equal(link(get_path(fixture, "out.h5"), fixture->output_path), 0);
    fixture->input_identity = "another scan";
    fixture->job.output.overwrite = true;
    assert_accepted(run_to_completion(fixture), &fixture->error);
    text_format(fixture->output_path, sizeof fixture->output_path, "%s",
                get_path(fixture, "out.h5"));
    assert_voxels(fixture);
}

static void a_copied_master_keeps_the_parts_of_a_replaced_output(void **state)
{
    struct fixture *fixture = *state;
    reset_fixture(fixture, PARTS);
    assert_accepted(run_to_completion(fixture), &fixture->error);
    assert_int_equal(link(fixture->output_path, get_path(fixture, "copy.h5")), 0);
    fixture->input_identity = "another scan";
    fixture->job.output.overwrite = true;
    fixture->voxel_seed = 1;
    assert_accepted(run_to_completion(fixture), &fixture->error);
    assert_voxels(fixture);
    text_format(fixture->output_path, sizeof fixture->output_path, "%s",
                get_path(fixture, "copy.h5"));
    fixture->voxel_seed = 0;
    assert_voxels(fixture);
}

static void a_log_left_after_the_rename_does_not_remove_the_parts(void **state)
{
    struct fixture *fixture = *state;
    reset_fixture(fixture, PARTS);
    assert_accepted(begin_output(fixture), &fixture->error);
    assert_int_equal(link(get_path(fixture, "out.h5.progress"), get_path(fixture, "kept")), 0);
    assert_accepted(finish_output(fixture), &fixture->error);
    close_output(fixture);
    assert_int_equal(rename(get_path(fixture, "kept"), get_path(fixture, "out.h5.progress")), 0);

    fixture->input_identity = "another scan";
    fixture->job.output.overwrite = true;
    run_and_stop(fixture, 0);
    fixture->input_identity = "the scan";
    assert_finished(fixture);
}

static void a_variant_is_distinguished_and_never_resumed(void **state)
{
    struct fixture *fixture = *state;
    reset_fixture(fixture, SINGLE);
    fixture->variant = "centres 1 to 12";
    run_and_stop(fixture, 3);
    assert_int_equal(count_files(fixture), 0);
    assert_accepted(run_to_completion(fixture), &fixture->error);
    assert_true(read_state(fixture).is_complete);
    fixture->variant = "centres 2 to 13";
    assert_rejected(run_to_completion(fixture), &fixture->error, "centres 1 to 12");
}

static void two_jobs_cannot_write_one_output(void **state)
{
    struct fixture *fixture = *state;
    reset_fixture(fixture, SINGLE);
    assert_accepted(begin_output(fixture), &fixture->error);
    struct output_state second;
    assert_rejected(open_output(fixture, false, &second), &fixture->error,
                    "another job is writing");
    assert_accepted(finish_output(fixture), &fixture->error);
    close_output(fixture);
    assert_finished(fixture);
}

static void insufficient_space_is_reported_before_writing(void **state)
{
    struct fixture *fixture = *state;
    reset_fixture(fixture, SINGLE);
    set_shape(fixture, 1000000, 60000, 60000);
    assert_false(begin_output(fixture));
    close_output(fixture);
    assert_non_null(strstr(fixture->error.message, "needs 14.4 PB"));
    assert_int_equal(count_files(fixture), 0);
}

/* Then runs the job again. */
static void fail_at_file_size_limit(struct fixture *fixture, size_t file_bytes)
{
    struct rlimit saved_limit;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &saved_limit), 0);
    assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    assert_accepted(begin_output(fixture), &fixture->error);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){file_bytes, saved_limit.rlim_max}),
                     0);
    const bool is_finished = finish_output(fixture);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &saved_limit), 0);
    close_output(fixture);
    assert_false(is_finished);
    assert_non_null(strstr(fixture->error.message, "File too large"));
    assert_accepted(run_to_completion(fixture), &fixture->error);
    assert_finished(fixture);
}

static void a_failed_write_is_reported_and_resumable(void **state)
{
    struct fixture *fixture = *state;
    for (size_t format = 0; format < FORMAT_COUNT; format++) {
        reset_fixture(fixture, format);
        set_shape(fixture, 12, 4, 8000);
        run_and_stop(fixture, 1);
        fail_at_file_size_limit(fixture, 100000);
        assert_int_equal(fixture->state.resumed_slice_count, 2);

        /* Only the metadata do not fit. */
        reset_fixture(fixture, format);
        fail_at_file_size_limit(fixture, 20000);
        assert_int_equal(fixture->state.resumed_slice_count, 12);
    }
}

/* These files were written by release 0.1.0. Never regenerate them. */
static void copy_release_file(struct fixture *fixture, const char *directory, const char *name)
{
    char path[PATH_MAX];
    size_t bytes;
    text_format(path, sizeof path, "%s/tests/data/%s/%s",
                getenv("srcdir") ? getenv("srcdir") : "..", directory, name);
    char *content = file_load(path, MEBIBYTE, &bytes, &fixture->error);
    assert_accepted(content, &fixture->error);
    store_file(fixture, name, content, bytes);
    free(content);
}

static void format_1_is_read_and_resumed(void **state)
{
    struct fixture *fixture = *state;
    reset_fixture(fixture, SINGLE);
    copy_release_file(fixture, "format-1", "out.h5");
    assert_true(read_state(fixture).is_complete);
    char *yaml;
    assert_accepted(output_read_stored_job(fixture->output_path, &yaml, &fixture->error),
                    &fixture->error);
    assert_non_null(strstr(yaml, "/data/scan.h5"));
    free(yaml);

    const char *const directories[] = {"format-1", "format-1/repairs"};
    for (size_t i = 0; i < COUNT_OF(directories); i++) {
        reset_fixture(fixture, SINGLE);
        copy_release_file(fixture, directories[i], "out.h5.partial");
        copy_release_file(fixture, directories[i], "out.h5.progress");
        assert_accepted(run_to_completion(fixture), &fixture->error);
        assert_int_equal(fixture->state.resumed_slice_count, 8);
        assert_int_equal(fixture->sink.repaired_pixels, 24 * i);
        assert_finished(fixture);
    }
}

static void unwritten_slices_are_found_without_checksums(void **state)
{
    struct fixture *fixture = *state;
    reset_fixture(fixture, SINGLE);
    copy_release_file(fixture, "format-1", "out.h5.partial");
    copy_release_file(fixture, "format-1", "out.h5.progress");
    size_t byte_count;
    char *content = load_file(fixture, "out.h5.partial", &byte_count);
    unsigned char *last_slice = generate_slices(fixture, (struct range){7, 8});
    char *position = memmem(content, byte_count, last_slice, get_slice_bytes(fixture));
    assert_non_null(position);
    memset(position, 0, get_slice_bytes(fixture));
    store_file(fixture, "out.h5.partial", content, byte_count);
    free(last_slice);
    free(content);
    assert_accepted(run_to_completion(fixture), &fixture->error);
    assert_in_range(fixture->state.resumed_slice_count, 0, 7);
    assert_finished(fixture);
}

static void write_benchmarks_remove_their_files(void **state)
{
    struct fixture *fixture = *state;
    reset_fixture(fixture, SINGLE);
    struct write_benchmark collective, parallel;
    assert_accepted(write_benchmark_run_collective(&fixture->context, fixture->directory, 1,
                                                   &collective, &fixture->error),
                    &fixture->error);
    assert_accepted(write_benchmark_run_parallel(&fixture->context, fixture->directory,
                                                 20 * MEBIBYTE, &parallel, &fixture->error),
                    &fixture->error);
    assert_int_equal(collective.bytes, 64 * MEBIBYTE);
    assert_int_equal(parallel.bytes, 32 * MEBIBYTE);
    assert_true(collective.seconds > 0 && parallel.seconds > 0);
    assert_int_equal(count_files(fixture), 0);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_stops_give_the_same_volume_and_preview),
        cmocka_unit_test(a_truncated_log_only_loses_its_last_checkpoints),
        cmocka_unit_test(a_job_has_at_least_ten_checkpoints),
        cmocka_unit_test(another_jobs_partial_is_never_resumed),
        cmocka_unit_test(a_partial_that_lost_slices_is_restarted),
        cmocka_unit_test(resume_recomputes_from_the_checkpoint_before_a_lost_slice),
        cmocka_unit_test(a_partial_truncated_while_written_is_not_committed),
        cmocka_unit_test(a_job_leaves_a_replaced_partial_to_its_new_owner),
        cmocka_unit_test(a_removed_log_is_restored),
        cmocka_unit_test(overwriting_keeps_the_mode),
        cmocka_unit_test(a_copied_master_keeps_the_parts_of_a_replaced_output),
        cmocka_unit_test(unwritten_slices_are_found_without_checksums),
        cmocka_unit_test(corrupted_metadata_invalidate_no_slices),
        cmocka_unit_test(an_output_is_replaced_only_on_request_and_when_finished),
        cmocka_unit_test(an_output_that_lost_a_file_is_not_complete),
        cmocka_unit_test(foreign_files_are_kept),
        cmocka_unit_test(a_file_created_during_the_job_is_kept_and_so_is_the_partial),
        cmocka_unit_test(replacing_a_copied_master_keeps_the_parts),
        cmocka_unit_test(a_log_left_after_the_rename_does_not_remove_the_parts),
        cmocka_unit_test(a_variant_is_distinguished_and_never_resumed),
        cmocka_unit_test(two_jobs_cannot_write_one_output),
        cmocka_unit_test(insufficient_space_is_reported_before_writing),
        cmocka_unit_test(a_failed_write_is_reported_and_resumable),
        cmocka_unit_test(format_1_is_read_and_resumed),
        cmocka_unit_test(write_benchmarks_remove_their_files)};
    return cmocka_run_group_tests(tests, create_fixture, destroy_fixture);
}
