/* Writes seeded scans with random storage, and reads random regions of them. */
#include "base/file.h"
#include "base/text.h"
#include "capabilities.h"
#include "input/input.h"
#include "job/keys.h"
#include "scan/frame_subset.h"
#include "scan/memory_source.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#undef fail
#include <cmocka.h>
#include <dirent.h>
#include <hdf5.h>
#include <lz4.h>
#include <string.h>
#include <unistd.h>

constexpr int BITSHUFFLE_FILTER = 32008;
enum storage { CONTIGUOUS, CHUNKED, GZIP, BITSHUFFLE, SCALED, STORAGE_COUNT };

struct scan_spec {
    size_t frame_counts[STACK_KINDS], row_count, column_count, pixel_bytes;
    size_t chunk[3], block_element_count;
    enum storage storage;
    bool is_sinogram_order, is_upside_down;
};

static char directory[] = "/tmp/tomolith-input-XXXXXX";
static const struct context context;
static struct job job;
static struct error error;
static uint64_t seed = 1;

static size_t get_random_size(size_t min, size_t max)
{
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return min + (seed >> 33) % (max - min + 1);
}

static struct range get_random_range(struct range bounds)
{
    const size_t first = get_random_size(bounds.first, bounds.end - 1);
    return (struct range){first, get_random_size(first + 1, bounds.end)};
}

/* Darks are darker than all other frames, so that none is excluded. The top bits stay clear,
 * because HDF5 1.14.6 cannot read its own scale-offset chunks of full width. */
static uint64_t get_expected_pixel(const struct scan_spec *spec, size_t stack, size_t frame,
                                   size_t row, size_t column)
{
    const size_t coordinates[] = {stack, frame, row, column};
    const size_t bits = size_min(8 * spec->pixel_bytes, 48) - (stack == STACK_DARKS ? 7 : 3);
    return (hash_bytes(HASH_START, coordinates, sizeof coordinates) >> (64 - bits)) +
           ((uint64_t)1 << bits);
}

/* A box of the stored array, which may extend beyond its edges. */
static char *create_box(const struct scan_spec *spec, size_t stack, const hsize_t origin[3],
                        const hsize_t shape[3])
{
    const size_t count = shape[0] * shape[1] * shape[2];
    char *box = calloc(count, spec->pixel_bytes);
    for (size_t i = 0; box && i < count; i++) {
        const size_t position[] = {origin[0] + i / shape[2] / shape[1],
                                   origin[1] + i / shape[2] % shape[1]};
        const size_t frame = position[spec->is_sinogram_order],
                     row = position[!spec->is_sinogram_order];
        const uint64_t value = get_expected_pixel(
            spec, stack, frame, spec->is_upside_down ? spec->row_count - 1 - row : row,
            origin[2] + i % shape[2]);
        memcpy(box + i * spec->pixel_bytes, &value, spec->pixel_bytes);
    }
    return box;
}

static size_t put_big_endian(char *destination, size_t value, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        destination[i] = (char)(value >> 8 * (bytes - 1 - i));
    return bytes;
}

/* Bit by bit, as the format defines it. */
static size_t encode_bitshuffle(const struct scan_spec *spec, const char *source, size_t count,
                                char *destination)
{
    const size_t pixel_bytes = spec->pixel_bytes;
    size_t offset = put_big_endian(destination, count * pixel_bytes, 8), done_count = 0;
    offset += put_big_endian(destination + offset, spec->block_element_count * pixel_bytes, 4);
    for (size_t element_count;
         (element_count = size_min(spec->block_element_count, (count - done_count) / 8 * 8));
         done_count += element_count) {
        unsigned char block[1 << 15] = {};
        for (size_t bit = 0; bit < 8 * pixel_bytes * element_count; bit++) {
            const size_t element = done_count + bit % element_count, plane = bit / element_count;
            block[bit / 8] |= (source[element * pixel_bytes + plane / 8] >> plane % 8 & 1)
                              << bit % 8;
        }
        const int bytes = (int)(element_count * pixel_bytes);
        const size_t length = (size_t)LZ4_compress_default((char *)block, destination + offset + 4,
                                                           bytes, LZ4_compressBound(bytes));
        offset += put_big_endian(destination + offset, length, 4) + length;
    }
    memcpy(destination + offset, source + done_count * pixel_bytes,
           (count - done_count) * pixel_bytes);
    return offset + (count - done_count) * pixel_bytes;
}

static void write_bitshuffle_chunks(const struct scan_spec *spec, size_t stack, hid_t dataset,
                                    const hsize_t shape[3], const hsize_t chunk[3])
{
    const size_t count = chunk[0] * chunk[1] * chunk[2];
    char *stored = malloc(3 * count * spec->pixel_bytes + 64);
    for (hsize_t i = 0; stored && i < shape[0]; i += chunk[0])
        for (hsize_t j = 0; j < shape[1]; j += chunk[1])
            for (hsize_t k = 0; k < shape[2]; k += chunk[2]) {
                const hsize_t origin[] = {i, j, k};
                char *box = create_box(spec, stack, origin, chunk);
                const bool is_filter_skipped = get_random_size(0, 9) == 0;
                const size_t bytes = is_filter_skipped
                                         ? count * spec->pixel_bytes
                                         : encode_bitshuffle(spec, box, count, stored);
                assert_true(H5Dwrite_chunk(dataset, H5P_DEFAULT, is_filter_skipped, origin, bytes,
                                           is_filter_skipped ? box : stored) >= 0);
                free(box);
            }
    free(stored);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the library's signature */
static size_t reject_filter_call(unsigned, size_t, const unsigned *, size_t, size_t *, void **)
{
    return 0;
}

static hid_t create_storage_properties(const struct scan_spec *spec, const hsize_t chunk[3])
{
    const hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    const unsigned values[] = {0, 3, (unsigned)spec->pixel_bytes,
                               (unsigned)spec->block_element_count, 2};
    if (spec->storage != CONTIGUOUS)
        H5Pset_chunk(creation, 3, chunk);
    if (spec->storage == GZIP) {
        H5Pset_shuffle(creation);
        H5Pset_deflate(creation, 1);
        H5Pset_fletcher32(creation);
    } else if (spec->storage == BITSHUFFLE) {
        /* The chunks are written already encoded, but HDF5 requires an encoder. */
        H5Zregister(&(H5Z_class2_t){H5Z_CLASS_T_VERS, BITSHUFFLE_FILTER, 1, 1, "unused", nullptr,
                                    nullptr, reject_filter_call});
        H5Pset_filter(creation, BITSHUFFLE_FILTER, H5Z_FLAG_OPTIONAL, COUNT_OF(values), values);
    } else if (spec->storage == SCALED) {
        H5Pset_scaleoffset(creation, H5Z_SO_INT, H5Z_SO_INT_MINBITS_DEFAULT);
    }
    return creation;
}

static void write_text(hid_t group, const char *name, const char *text, bool is_attribute)
{
    const hid_t type = H5Tcopy(H5T_C_S1), space = H5Screate(H5S_SCALAR);
    H5Tset_size(type, strlen(text) + 1);
    if (is_attribute) {
        const hid_t attribute = H5Acreate2(group, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
        H5Awrite(attribute, type, text);
        H5Aclose(attribute);
    } else {
        const hid_t links = H5Pcreate(H5P_LINK_CREATE);
        H5Pset_create_intermediate_group(links, 1);
        const hid_t dataset = H5Dcreate2(group, name, type, space, links, H5P_DEFAULT, H5P_DEFAULT);
        H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, text);
        H5Dclose(dataset);
        H5Pclose(links);
    }
    H5Sclose(space);
    H5Tclose(type);
}

static void write_stack(const struct scan_spec *spec, hid_t file, size_t stack, const char *name)
{
    hsize_t shape[] = {spec->row_count, spec->row_count, spec->column_count}, chunk[3];
    shape[spec->is_sinogram_order] = spec->frame_counts[stack];
    for (size_t axis = 0; axis < 3; axis++)
        chunk[axis] = size_min(spec->chunk[axis], shape[axis]);
    const hid_t types[] = {H5T_STD_U8LE, H5T_STD_U16LE, H5T_STD_U32LE, H5T_STD_U64LE};
    const hid_t type = types[__builtin_ctzl(spec->pixel_bytes)];
    const hid_t space = H5Screate_simple(3, shape, nullptr),
                creation = create_storage_properties(spec, chunk);
    const hid_t dataset = H5Dcreate2(file, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    write_text(dataset, "axes", spec->is_sinogram_order ? "y:theta:x" : "theta:y:x", true);
    if (spec->storage == BITSHUFFLE) {
        write_bitshuffle_chunks(spec, stack, dataset, shape, chunk);
    } else {
        char *all = create_box(spec, stack, (hsize_t[3]){}, shape);
        assert_true(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, all) >= 0);
        free(all);
    }
    H5Dclose(dataset);
    H5Pclose(creation);
    H5Sclose(space);
}

static void write_scan(const struct scan_spec *spec)
{
    const hid_t creation = H5Pcreate(H5P_FILE_CREATE);
    H5Pset_userblock(creation, 512 * get_random_size(0, 1));
    const hid_t file = H5Fcreate(job.input.file, H5F_ACC_TRUNC, creation, H5P_DEFAULT);
    write_text(file, "/entry/definition", "NXtomo", false);
    write_text(file, "/entry/instrument/detector/y_flipped",
               spec->is_upside_down ? "True" : "False", false);
    write_stack(spec, file, STACK_DARKS, job.input.darks);
    write_stack(spec, file, STACK_FLATS, job.input.flats);
    write_stack(spec, file, STACK_PROJECTIONS, job.input.data);
    assert_true(H5Fclose(file) >= 0);
    H5Pclose(creation);
}

static struct scan_spec create_random_spec(enum storage storage, size_t size)
{
    struct scan_spec spec = {.storage = storage};
    for (size_t stack = 0; stack < STACK_KINDS; stack++)
        spec.frame_counts[stack] =
            stack == STACK_PROJECTIONS ? get_random_size(3, 12) : get_random_size(1, 3);
    spec.row_count = get_random_size(1, size);
    spec.column_count = get_random_size(size / 2, 6 * size);
    spec.pixel_bytes = (size_t)1 << get_random_size(0, storage == SCALED ? 2 : 3);
    spec.block_element_count = 8 * get_random_size(1, 8 * size / 3);
    spec.is_sinogram_order = get_random_size(0, 1);
    spec.is_upside_down = get_random_size(0, 1);
    for (size_t axis = 0; axis < 3; axis++) {
        const size_t choices[] = {axis == 2 ? size : 1,
                                  get_random_size(axis == 2 ? size / 2 : 2, size), SIZE_MAX};
        spec.chunk[axis] = choices[get_random_size(0, 2)];
    }
    return spec;
}

static void check_region(const struct frame_source *source, const struct scan_spec *spec,
                         struct frame_region region)
{
    const size_t row_count = range_get_length(region.rows),
                 count = region.frames.count * row_count * spec->column_count;
    char *actual = test_malloc(count * spec->pixel_bytes);
    assert_true(frame_source_read(source, &region, actual, &error));
    size_t mismatch_count = 0;
    for (size_t i = 0; i < count; i++) {
        const size_t line = i / spec->column_count;
        const size_t frame =
            source->scan
                ->file_indices[region.stack][index_list_get(region.frames, line / row_count)];
        const uint64_t expected =
            get_expected_pixel(spec, region.stack, frame, region.rows.first + line % row_count,
                               i % spec->column_count);
        mismatch_count += memcmp(actual + i * spec->pixel_bytes, &expected, spec->pixel_bytes) != 0;
    }
    test_free(actual);
    assert_int_equal(mismatch_count, 0);
}

static size_t count_entries(const char *path)
{
    size_t count = 0;
    DIR *stream = opendir(path);
    while (stream && readdir(stream))
        count++;
    if (stream)
        closedir(stream);
    return count;
}

static struct input *open_and_prepare(struct input *input, struct input_request request)
{
    request.scratch_directory = directory;
    if (!input_open(&context, &input, &job, &error) || !input_prepare(input, &request, &error))
        assert_string_equal(error.message, "");
    return input;
}

static void any_region_of_any_storage_is_read(void **)
{
    for (size_t iteration = 0; iteration < 300; iteration++) {
        const struct scan_spec spec =
            create_random_spec(iteration % STORAGE_COUNT, iteration < 15 ? 160 : 24);
        const struct range all = {0, spec.row_count},
                           requested_rows[] = {get_random_range(all), get_random_range(all)};
        const size_t bytes = 16 * spec.row_count * spec.column_count * spec.pixel_bytes;
        write_scan(&spec);
        struct input *input = open_and_prepare(
            nullptr, (struct input_request){.rows = requested_rows,
                                            .range_count = 2,
                                            .memory_bytes = get_random_size(0, bytes),
                                            .is_caching_all = get_random_size(0, 1)});
        for (size_t i = 0; i < (size_t)3 * STACK_KINDS; i++) {
            const enum stack_kind stack = i / 3;
            assert_int_equal(input_get_scan(input)->stacks[stack].frame_count,
                             spec.frame_counts[stack]);
            struct index_list frames = index_list_from_range(
                get_random_range((struct range){0, spec.frame_counts[stack]}));
            frames.step = get_random_size(1, 2);
            frames.count = divide_up(frames.count, frames.step);
            check_region(
                input_get_source(input), &spec,
                (struct frame_region){stack, frames,
                                      get_random_range(i % 3 == 2 ? all : requested_rows[i % 3])});
        }
        input_close(input);
    }
}

static size_t get_bytes_read()
{
    if (!is_capability_declared("proc_io"))
        skip();
    char *text = file_load("/proc/self/io", 4096, nullptr, &error);
    const size_t bytes = text ? strtoull(text + strlen("rchar:"), nullptr, 10) : 0;
    free(text);
    assert_true(bytes > 0);
    return bytes;
}

static const struct scan_spec FRAME_CHUNKED = {.frame_counts = {2, 2, 20},
                                               .row_count = 64,
                                               .column_count = 256,
                                               .pixel_bytes = 2,
                                               .chunk = {1, 64, 256},
                                               .block_element_count = 256,
                                               .storage = GZIP};
constexpr size_t FRAME_CHUNKED_BYTES = (size_t)24 * 64 * 256 * 2;
static const struct range ALL_ROWS = {0, 64};
constexpr struct index_list ALL_PROJECTIONS = {.count = 20, .step = 1};

static void read_in_slabs(struct input *input, const struct scan_spec *spec)
{
    for (size_t slab = 0; slab < 16; slab++)
        check_region(input_get_source(input), spec,
                     (struct frame_region){STACK_PROJECTIONS, ALL_PROJECTIONS,
                                           range_get_part(ALL_ROWS, 4, slab)});
}

static void slabs_do_not_decode_frames_again(void **)
{
    struct scan_spec spec = FRAME_CHUNKED;
    for (spec.storage = CHUNKED; spec.storage < STORAGE_COUNT; spec.storage++) {
        write_scan(&spec);
        const size_t initial_bytes = get_bytes_read();
        struct input *input = open_and_prepare(
            nullptr, (struct input_request){.rows = &ALL_ROWS,
                                            .range_count = 1,
                                            .memory_bytes = FRAME_CHUNKED_BYTES / 4});
        read_in_slabs(input, &spec);
        assert_in_range(get_bytes_read() - initial_bytes, FRAME_CHUNKED_BYTES / 2,
                        5 * FRAME_CHUNKED_BYTES / 2);
        input_close(input);
    }
}

static void scratch_files_are_unnamed_and_closed_after_the_job(void **)
{
    write_scan(&FRAME_CHUNKED);
    struct input *input = open_and_prepare(
        nullptr,
        (struct input_request){.rows = &ALL_ROWS, .range_count = 1, .memory_bytes = GIBIBYTE});
    const size_t descriptor_count = count_entries("/proc/self/fd"),
                 entry_count = count_entries(directory);
    input = open_and_prepare(
        input, (struct input_request){.rows = &ALL_ROWS, .range_count = 1, .is_caching_all = true});
    assert_true(count_entries("/proc/self/fd") > descriptor_count);
    assert_int_equal(count_entries(directory), entry_count);
    input_end_job(input);
    assert_int_equal(count_entries("/proc/self/fd"), descriptor_count);
    input_close(input);
}

static void cached_rows_are_reused_until_the_input_changes(void **)
{
    const struct input_request request = {
        .rows = &ALL_ROWS, .range_count = 1, .memory_bytes = GIBIBYTE, .is_caching_all = true};
    struct scan_spec spec = FRAME_CHUNKED;
    spec.storage = CONTIGUOUS;
    write_scan(&spec);
    struct input *input = open_and_prepare(nullptr, request);
    input_end_job(input);

    const size_t initial_bytes = get_bytes_read();
    input = open_and_prepare(input, request);
    read_in_slabs(input, &spec);
    assert_in_range(get_bytes_read() - initial_bytes, 0, 4096);
    assert_true(input_check_unchanged(input, &error));

    spec.column_count++;
    write_scan(&spec);
    assert_false(input_check_unchanged(input, &error));
    assert_non_null(strstr(error.message, "changed during the job"));
    input = open_and_prepare(input, request);
    read_in_slabs(input, &spec);
    input_close(input);
}

static void a_truncated_file_is_reported(void **)
{
    struct scan_spec spec = FRAME_CHUNKED;
    spec.storage = CONTIGUOUS;
    write_scan(&spec);
    struct input *input =
        open_and_prepare(nullptr, (struct input_request){.rows = &ALL_ROWS, .range_count = 1});
    void *destination = test_malloc(FRAME_CHUNKED_BYTES);
    assert_int_equal(truncate(job.input.file, (off_t)FRAME_CHUNKED_BYTES / 2), 0);
    assert_false(frame_source_read(
        input_get_source(input),
        &(struct frame_region){STACK_PROJECTIONS, ALL_PROJECTIONS, ALL_ROWS}, destination, &error));
    assert_non_null(strstr(error.message, "is truncated"));
    test_free(destination);
    input_close(input);
}

static void only_keys_that_identify_the_input_reopen_it(void **)
{
    static const struct {
        const char *name, *value;
        bool is_reopened;
    } cases[] = {{"input.rows", "1,2", false},           {"input.binning", "2", false},
                 {"input.scratch", "/tmp", false},       {"geometry.center", "5", false},
                 {"input.read", "each", true},           {"input.flat_exposure", "2", true},
                 {"input.darks", "none", true},          {"input.tolerate", "blank_frames", true},
                 {"geometry.angle_range", "0,360", true}};
    const struct job original = job;
    write_scan(&FRAME_CHUNKED);
    struct input *input = nullptr;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        input = open_and_prepare(input, (struct input_request){.memory_bytes = GIBIBYTE});
        assert_true(job_set(&job, cases[i].name, cases[i].value, &error));
        assert_true(input_open(&context, &input, &job, &error));
        assert_int_equal(input_get_source(input) == nullptr, cases[i].is_reopened);
        job = original;
    }
    input_close(input);

    /* A new input key must have the flag, or be listed here as applying to an open scan. */
    for (const struct key *key = job_keys; key < job_keys + JOB_KEY_COUNT; key++)
        if (strncmp(key->name, "input.", strlen("input.")) == 0 && !key->identifies_input)
            assert_non_null(strstr("input.rows input.binning input.scratch", key->name));
}

static void the_source_survives_a_second_prepare(void **)
{
    write_scan(&FRAME_CHUNKED);
    struct input_request request = {
        .rows = &(struct range){0, 4}, .range_count = 1, .memory_bytes = GIBIBYTE};
    struct input *input = open_and_prepare(nullptr, request);
    const struct frame_source *source = input_get_source(input);
    const double *angles = source->scan->angles;
    request.rows = &ALL_ROWS;
    assert_true(input_prepare(input, &request, &error));
    assert_ptr_equal(input_get_source(input), source);
    assert_ptr_equal(source->scan->angles, angles);
    read_in_slabs(input, &FRAME_CHUNKED);
    input_close(input);
}

/* The order of acquisition is flat, projection, flat, two projections, flat. */
static void selections_coexist_and_keep_the_flat_groups(void **)
{
    static const uint16_t pixels[] = {10, 11, 12};
    struct scan scan = {.row_count = 1,
                        .column_count = 1,
                        .stacks = {{0, DTYPE_UINT16}, {3, DTYPE_UINT16}, {3, DTYPE_UINT16}}};
    assert_true(scan_allocate(&scan, &error));
    memcpy(scan.frame_times[STACK_FLATS], (double[]){0, 2, 5}, 3 * sizeof(double));
    memcpy(scan.frame_times[STACK_PROJECTIONS], (double[]){1, 3, 4}, 3 * sizeof(double));
    memcpy(scan.angles, (double[]){0, 1, 2}, 3 * sizeof(double));
    scan_group_flats(&scan);
    struct memory_source memory = {.scan = &scan,
                                   .stacks[STACK_PROJECTIONS] = {pixels, sizeof *pixels}};
    const struct frame_source source = memory_source_get_frame_source(&memory);

    const struct index_list all = index_list_from_range((struct range){0, 3});
    const struct index_list projections[] = {index_list_get_part(all, (struct range){1, 3}),
                                             {.count = 2, .step = 2}};
    struct frame_subset subsets[2];
    for (size_t i = 0; i < 2; i++)
        assert_true(frame_subset_create(&subsets[i], &source,
                                        (struct index_list[]){{}, all, projections[i]}, &error));
    for (size_t i = 0; i < 2; i++) {
        const struct frame_region region = {STACK_PROJECTIONS, {.count = 2, .step = 1}, {0, 1}};
        uint16_t actual[2];
        assert_true(frame_source_read(&subsets[i].source, &region, actual, &error));
        assert_memory_equal(actual, ((uint16_t[]){i == 0 ? 11 : 10, 12}), sizeof actual);
        assert_memory_equal(subsets[i].scan.angles, ((double[]){i == 0 ? 1 : 0, 2}),
                            2 * sizeof(double));
        assert_int_equal(subsets[i].scan.flat_group_count, 3);
        assert_true(subsets[i].scan.flat_position[0] == (i == 0 ? 1 + 1.0 / 3 : 0.5));
        frame_subset_release(&subsets[i]);
    }
    scan_release(&scan);
}

static int set_up(void **)
{
    job_set_defaults(&job);
    return !(mkdtemp(directory) && path_format(job.input.file, &error, "%s/scan.h5", directory) &&
             job_set(&job, "input.data", "/data", &error) &&
             job_set(&job, "input.flats", "/flats", &error) &&
             job_set(&job, "input.darks", "/darks", &error) &&
             job_set(&job, "geometry.angle_range", "0,180", &error));
}

static int tear_down(void **)
{
    return unlink(job.input.file) || rmdir(directory);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_region_of_any_storage_is_read),
        cmocka_unit_test(slabs_do_not_decode_frames_again),
        cmocka_unit_test(scratch_files_are_unnamed_and_closed_after_the_job),
        cmocka_unit_test(cached_rows_are_reused_until_the_input_changes),
        cmocka_unit_test(a_truncated_file_is_reported),
        cmocka_unit_test(only_keys_that_identify_the_input_reopen_it),
        cmocka_unit_test(the_source_survives_a_second_prepare),
        cmocka_unit_test(selections_coexist_and_keep_the_flat_groups),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
