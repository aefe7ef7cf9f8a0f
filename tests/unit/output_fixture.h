/* Replaces the pipeline: writes known voxels to an output's sink, in a temporary directory. */
#pragma once

#include "base/file.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "h5/read_array.h"
#include "output/output.h"

#include <dirent.h>
#include <ftw.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "job_checks.h"

constexpr int THREAD_COUNT = 3;
constexpr int FORMAT_COUNT = 3;
constexpr int SINGLE = 0;
constexpr int PARTS = 1;
constexpr int TIFF = 2;

static const struct resolved_params RESOLVED = {0.1 + 0.2, NAN, 0, {-1, 2}};

struct fixture {
    struct context context;
    char directory[PATH_MAX], output_path[PATH_MAX];
    struct scan scan;
    struct job job;
    struct volume_grid grid;
    const char *input_identity, *variant;
    size_t slab_size, chunk_size;
    unsigned char voxel_seed;

    /* After begin_output. */
    struct recon_params params;
    struct output *output;
    struct output_state state;
    struct slab_sink sink;
    size_t written_count;
    struct error error;
};

static atomic_int unreleased_slab_count;

/* Alternates between two static buffers. */
static const char *get_path(const struct fixture *fixture, const char *name)
{
    static char paths[2][PATH_MAX];
    static size_t call_count;
    char *path = paths[call_count++ % 2];
    text_format(path, PATH_MAX, "%s/%s", fixture->directory, name);
    return path;
}

static void set_shape(struct fixture *fixture, size_t slice_count, size_t row_count,
                      size_t column_count)
{
    fixture->grid.z = (struct range){0, slice_count};
    fixture->grid.y = (struct range){0, row_count};
    fixture->grid.x = (struct range){0, column_count};
    fixture->grid.slice_size = size_max(row_count, column_count);
}

static void set_format(struct fixture *fixture, size_t format)
{
    fixture->job.output.format = format == TIFF ? FORMAT_TIFF : FORMAT_HDF5;
    fixture->job.output.layout = format == PARTS ? LAYOUT_PARTS : LAYOUT_SINGLE;
}

static int remove_entry(const char *path, const struct stat *, int, struct FTW *walk)
{
    return walk->level > 0 ? remove(path) : 0;
}

static void reset_fixture(struct fixture *fixture, size_t format)
{
    assert_int_equal(nftw(fixture->directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
    fixture->grid = (struct volume_grid){};
    job_set_defaults(&fixture->job);
    set_key(&fixture->job, "input.file", "/data/scan.h5");
    set_key(&fixture->job, "output.file", "/data/out.h5");
    set_shape(fixture, 12, 3, 5);
    set_format(fixture, format);
    text_format(fixture->output_path, sizeof fixture->output_path, "%s",
                get_path(fixture, "out.h5"));
    fixture->input_identity = "the scan";
    fixture->variant = "";
    fixture->slab_size = 2;
    fixture->chunk_size = 1;
    fixture->voxel_seed = 0;
}

static int create_fixture(void **state)
{
    struct fixture *fixture = *state = calloc(1, sizeof *fixture);
    if (!fixture)
        return -1;
    const char *temporary_directory = getenv("TMPDIR");
    text_format(fixture->directory, sizeof fixture->directory, "%s/volume-XXXXXX",
                temporary_directory ? temporary_directory : "/tmp");
    fixture->context.pool = thread_pool_create(THREAD_COUNT, &fixture->error);
    return fixture->context.pool && mkdtemp(fixture->directory) ? 0 : -1;
}

static int destroy_fixture(void **state)
{
    struct fixture *fixture = *state;
    reset_fixture(fixture, SINGLE);
    const int result = remove(fixture->directory);
    thread_pool_destroy(fixture->context.pool);
    free(fixture);
    return result;
}

static size_t get_slice_bytes(const struct fixture *fixture)
{
    return volume_grid_get_slice_voxels(&fixture->grid) *
           voxel_type_get_bytes(fixture->job.output.dtype);
}

/* No byte is 0, as a hole would be, or large enough to make a float infinite. */
static unsigned char *generate_slices(const struct fixture *fixture, struct range slices)
{
    const size_t bytes = range_get_length(slices) * get_slice_bytes(fixture);
    unsigned char *voxels = malloc(bytes + 1);
    for (size_t i = 0; i < bytes; i++) {
        const size_t position = slices.first * get_slice_bytes(fixture) + i;
        voxels[i] = (unsigned char)(1 + (position * 7 + position / 61 + fixture->voxel_seed) % 67);
    }
    return voxels;
}

static void release_voxels(void *voxels)
{
    free(voxels);
    unreleased_slab_count--;
}

static struct output *open_output(struct fixture *fixture, bool is_read_only,
                                  struct output_state *state)
{
    const struct output_request request = {.path = fixture->output_path,
                                           .job = &fixture->job,
                                           .input_identity = fixture->input_identity,
                                           .variant = fixture->variant};
    return output_open(&fixture->context, &request, is_read_only, state, &fixture->error);
}

static struct output_state read_state(struct fixture *fixture)
{
    struct output_state state;
    struct output *output = open_output(fixture, true, &state);
    assert_accepted(output, &fixture->error);
    output_close(output);
    return state;
}

static bool begin_output(struct fixture *fixture)
{
    fixture->output = open_output(fixture, false, &fixture->state);
    fixture->written_count = fixture->state.resumed_slice_count;
    if (!fixture->output || fixture->state.is_complete)
        return fixture->output != nullptr;
    fixture->params = (struct recon_params){
        .job = &fixture->job,
        .scan = &fixture->scan,
        .resolved = RESOLVED,
        .geometry = {.binning = 1, .center = RESOLVED.center, .grid = fixture->grid}};
    const struct output_plan plan = {.params = &fixture->params,
                                     .slice_count = fixture->grid.z.end};
    const struct partition partition = {.slices = {fixture->written_count, plan.slice_count},
                                        .rank_count = 1,
                                        .slab_size = fixture->slab_size,
                                        .chunk_size = fixture->chunk_size};
    fixture->sink = output_create_sink(fixture->output, &plan);
    return fixture->sink.begin(fixture->sink.state, &partition, &fixture->error);
}

static bool write_round(struct fixture *fixture, bool is_stopping)
{
    const struct range slab = range_get_part(
        (struct range){fixture->written_count, fixture->grid.z.end}, fixture->slab_size, 0);
    for (size_t i = 0; i < divide_up(fixture->slab_size, fixture->chunk_size); i++) {
        const struct range chunk = range_get_part(slab, fixture->chunk_size, i);
        void *voxels = generate_slices(fixture, chunk);
        unreleased_slab_count++;
        if (!fixture->sink.write(fixture->sink.state,
                                 &(struct slab){chunk, voxels, release_voxels, voxels},
                                 &fixture->error))
            return false;
    }
    fixture->written_count = slab.end;
    return fixture->sink.checkpoint(fixture->sink.state,
                                    (struct progress_counts){slab.end, 3 * slab.end}, is_stopping,
                                    &fixture->error);
}

static bool finish_output(struct fixture *fixture)
{
    while (fixture->written_count < fixture->grid.z.end)
        if (!write_round(fixture, false))
            return false;
    const struct output_report report = {.hosts = (const char *[]){"node"},
                                         .devices = (const char *[]){"device"},
                                         .kernel = "kernel",
                                         .fft_library = "fft"};
    return output_finish(fixture->output, &report, &fixture->error);
}

static void close_output(struct fixture *fixture)
{
    output_close(fixture->output);
    fixture->output = nullptr;
    assert_int_equal(unreleased_slab_count, 0);
}

static bool run_to_completion(struct fixture *fixture)
{
    const bool ok = begin_output(fixture) && (fixture->state.is_complete || finish_output(fixture));
    close_output(fixture);
    return ok;
}

static void run_and_stop(struct fixture *fixture, size_t round_count)
{
    assert_accepted(begin_output(fixture), &fixture->error);
    for (size_t round = 1; round <= round_count; round++)
        assert_accepted(write_round(fixture, round == round_count), &fixture->error);
    close_output(fixture);
}

static char *load_file(struct fixture *fixture, const char *name, size_t *bytes)
{
    char *content = file_load(get_path(fixture, name), 8 * MEBIBYTE, bytes, &fixture->error);
    assert_accepted(content, &fixture->error);
    return content;
}

static void read_voxels(struct fixture *fixture, char *voxels)
{
    for (size_t z = 0; fixture->job.output.format == FORMAT_TIFF && z < fixture->grid.z.end; z++) {
        const size_t header_bytes = 8;
        char name[64];
        text_format(name, sizeof name, "out.h5/slice_%05zu.tif", z);
        char *file = load_file(fixture, name, nullptr);
        memcpy(voxels + z * get_slice_bytes(fixture), file + header_bytes,
               get_slice_bytes(fixture));
        free(file);
    }
    if (fixture->job.output.format == FORMAT_TIFF)
        return;
    const size_t shape[] = {fixture->grid.z.end, fixture->grid.y.end, fixture->grid.x.end};
    struct h5_input file;
    assert_accepted(h5_input_open(&file, fixture->output_path, &fixture->error), &fixture->error);
    struct h5_array *array = h5_array_open(&file, "/entry/data/data", &fixture->error);
    assert_accepted(array && h5_array_read(array, (size_t[3]){}, shape, voxels, &fixture->error),
                    &fixture->error);
    h5_array_close(array);
    h5_input_close(&file);
}

static void assert_voxels(struct fixture *fixture)
{
    const size_t bytes = fixture->grid.z.end * get_slice_bytes(fixture);
    unsigned char *expected = generate_slices(fixture, fixture->grid.z);
    char *actual = calloc(bytes, 1);
    read_voxels(fixture, actual);
    assert_memory_equal(actual, expected, bytes);
    free(actual);
    free(expected);
}

static size_t count_files(const struct fixture *fixture)
{
    const size_t dot_entry_count = 2;
    size_t count = 0;
    DIR *listing = opendir(fixture->directory);
    while (listing && readdir(listing))
        count++;
    if (listing)
        closedir(listing);
    return count - dot_entry_count;
}

/* The output is correct, and its directory has only it, its preview and its parts. */
static void assert_finished(struct fixture *fixture)
{
    assert_voxels(fixture);
    assert_true(read_state(fixture).is_complete);
    const struct job_output *output = &fixture->job.output;
    assert_int_equal(count_files(fixture), 2 + (output->layout == LAYOUT_PARTS));
}
