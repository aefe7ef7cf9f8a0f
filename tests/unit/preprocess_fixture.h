/* A small scan in memory, and a pipeline whose method returns the sinograms as slices. */
#pragma once

#include "pipeline/scheduler.h"
#include "scan/memory_source.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

constexpr int DARK_COUNT = 3;
constexpr int FLAT_COUNT = 7;
constexpr int FLAT_GROUP_COUNT = 3;
constexpr int DARK_LEVEL = 10;
constexpr int FLAT_LEVEL = 110;

struct fixture {
    struct job job;
    struct scan scan;
    struct recon_params params;
    struct stage_list stages;
    struct context context;
    double *angles, *flat_positions;
    size_t flat_group_end[FLAT_GROUP_COUNT];
    double *values[STACK_KINDS]; /* [frame][row][column], before mirroring and encoding */

    /* After fixture_prepare_setup. */
    uint8_t *samples[STACK_KINDS];
    struct memory_source memory;
    struct frame_source source;

    struct pixel_counts counts; /* after fixture_run */
};

static inline double *get_pixel(const struct fixture *fixture, enum stack_kind stack, size_t frame,
                                size_t row, size_t column)
{
    const struct scan *scan = &fixture->scan;
    return &fixture->values[stack][(frame * scan->row_count + row) * scan->column_count + column];
}

static inline size_t get_random_index(size_t end)
{
    static uint64_t state = 1;
    state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (state >> 33) % end;
}

static inline size_t count_samples(const struct scan *scan, enum stack_kind stack)
{
    return scan->stacks[stack].frame_count * scan->row_count * scan->column_count;
}

/* Integer counts that fit every dtype, at shuffled angles. The last group of flats is one frame. */
static inline struct fixture *fixture_create(size_t projection_count, size_t row_count,
                                             size_t column_count)
{
    struct fixture *fixture = calloc(1, sizeof *fixture);
    *fixture = (struct fixture){.stages = stage_list_get_default(),
                                .angles = calloc(projection_count, sizeof(double)),
                                .flat_positions = calloc(projection_count, sizeof(double)),
                                .flat_group_end = {4, 6, FLAT_COUNT}};
    fixture->scan = (struct scan){.row_count = row_count,
                                  .column_count = column_count,
                                  .stacks = {{DARK_COUNT, DTYPE_UINT16},
                                             {FLAT_COUNT, DTYPE_UINT16},
                                             {projection_count, DTYPE_UINT16}},
                                  .angles = fixture->angles,
                                  .flat_position = fixture->flat_positions,
                                  .flat_group_count = FLAT_GROUP_COUNT,
                                  .flat_group_end = fixture->flat_group_end,
                                  .flat_exposure = 1};
    for (size_t i = 0; i < projection_count; i++) {
        fixture->angles[i] = M_PI * fmod((double)i * (M_SQRT2 - 1), 1);
        fixture->flat_positions[i] =
            (FLAT_GROUP_COUNT - 1) * (double)(i + 1) / (double)projection_count;
    }
    const size_t min_values[] = {DARK_LEVEL, FLAT_LEVEL, 50}, spreads[] = {4, 10, 8};
    for (enum stack_kind stack = 0; stack < STACK_KINDS; stack++) {
        const size_t count = count_samples(&fixture->scan, stack);
        fixture->values[stack] = calloc(count, sizeof(double));
        for (size_t i = 0; i < count; i++)
            fixture->values[stack][i] =
                (double)(min_values[stack] + get_random_index(spreads[stack]));
    }
    job_set_defaults(&fixture->job);
    fixture->job.input.tolerate = TOLERATE_BAD_PIXELS;
    fixture->job.reconstruction.mask = MASK_NONE;
    /* Not recon_params_create, which refuses the smallest detectors. */
    fixture->params = (struct recon_params){
        .job = &fixture->job,
        .scan = &fixture->scan,
        .optics = {.pixel_size.value = 1, .energy.value = 20, .distance.value = 10},
        .geometry = {.binning = 1,
                     .center = (double)column_count * 0.45,
                     .projection_count = projection_count,
                     .angles = fixture->angles}};
    return fixture;
}

static inline void fixture_destroy(struct fixture *fixture)
{
    for (enum stack_kind stack = 0; stack < STACK_KINDS; stack++) {
        free(fixture->values[stack]);
        free(fixture->samples[stack]);
    }
    stage_list_destroy(&fixture->stages);
    free(fixture->angles);
    free(fixture->flat_positions);
    free(fixture);
}

static inline uint64_t encode_sample(double value, struct dtype dtype)
{
    const float single = (float)value;
    uint32_t bits32;
    uint64_t bits64;
    memcpy(&bits32, &single, sizeof bits32);
    memcpy(&bits64, &value, sizeof bits64);
    if (dtype.class != DTYPE_FLOAT)
        return (uint64_t)(int64_t)value;
    if (dtype.bytes == 2) /* normal numbers only */
        return (bits32 >> 16 & 0x8000) | (((bits32 & 0x7fffffff) >> 13) - (112 << 10));
    return dtype.bytes == 8 ? bits64 : bits32;
}

static inline void encode_stack(struct fixture *fixture, enum stack_kind stack)
{
    const struct scan *scan = &fixture->scan;
    const struct dtype dtype = scan->stacks[stack].dtype;
    const size_t count = count_samples(scan, stack);
    uint8_t *samples = calloc(count + 1, dtype.bytes);
    for (size_t i = 0; i < count; i++) {
        const size_t column = i % scan->column_count;
        const size_t index = scan->is_mirrored ? i - column + (scan->column_count - 1 - column) : i;
        const uint64_t bits = encode_sample(fixture->values[stack][index], dtype);
        for (size_t j = 0; j < dtype.bytes; j++)
            samples[i * dtype.bytes + j] =
                (uint8_t)(bits >> 8 * (dtype.big_endian ? dtype.bytes - 1 - j : j));
    }
    free(fixture->samples[stack]);
    fixture->samples[stack] = samples;
    fixture->memory.stacks[stack] =
        (struct frame_array){samples, scan->row_count * scan_get_row_bytes(scan, stack)};
}

struct copy_state {
    const struct slice_selection *selection;
    struct image_view sinograms;
    float *host_sinogram;
};

static inline struct batch_preference get_copy_preference(const struct recon_params *,
                                                          const struct slice_selection *, size_t,
                                                          const struct device_traits *)
{
    return (struct batch_preference){1, 1};
}

static inline void *create_copy_state(struct workspace *workspace,
                                      const struct recon_params *params,
                                      const struct slice_selection *selection,
                                      const struct method_limits *limits)
{
    const size_t frame_count = params->geometry.projection_count;
    const size_t column_count = params->geometry.column_count;
    struct copy_state *copy = workspace_allocate(workspace, 1, sizeof *copy);
    if (copy)
        *copy = (struct copy_state){
            .selection = selection,
            .sinograms = {.buffer = create_float_buffer(workspace, limits->max_row_count,
                                                        frame_count, column_count),
                          .frame_stride = column_count,
                          .row_stride = frame_count * column_count,
                          .frame_count = frame_count,
                          .column_count = column_count},
            .host_sinogram =
                workspace_allocate(workspace, frame_count * column_count, sizeof(float))};
    return copy;
}

static inline struct image_view begin_copy(void *state, struct range outputs)
{
    struct copy_state *copy = state;
    copy->sinograms.rows = slice_selection_get_bounds(copy->selection, outputs);
    return copy->sinograms;
}

static inline void finish_copy(void *state, struct range outputs, struct buffer *slices)
{
    const struct copy_state *copy = state;
    const size_t bytes = copy->sinograms.row_stride * sizeof(float);
    for (size_t i = outputs.first; i < outputs.end; i++) {
        const size_t row = index_list_get(copy->selection->slices, i) - copy->sinograms.rows.first;
        buffer_read(copy->sinograms.buffer, row * bytes, bytes, copy->host_sinogram);
        buffer_write(slices, (i - outputs.first) * bytes, bytes, copy->host_sinogram);
    }
}

/* Slice i is the sinogram of row i. */
static const struct method copy_method = {.get_batch_preference = get_copy_preference,
                                          .create = create_copy_state,
                                          .begin_slab = begin_copy,
                                          .finish_slab = finish_copy};

/* Encodes the current values, and selects all slices of copy_method. */
static inline struct pipeline_setup fixture_prepare_setup(struct fixture *fixture,
                                                          struct device *device, size_t slab_size,
                                                          size_t block_frame_count)
{
    struct geometry *geometry = &fixture->params.geometry;
    geometry->row_count = fixture->scan.row_count / geometry->binning;
    geometry->column_count = fixture->scan.column_count / geometry->binning;
    geometry->grid = (struct volume_grid){.slice_count = geometry->row_count,
                                          .x = {0, geometry->column_count},
                                          .y = {0, geometry->projection_count},
                                          .z = {0, geometry->row_count}};
    for (enum stack_kind stack = 0; stack < STACK_KINDS; stack++)
        encode_stack(fixture, stack);
    fixture->memory.scan = &fixture->scan;
    fixture->source = memory_source_get_frame_source(&fixture->memory);
    fixture->job.device.batch = (struct setting){SETTING_GIVEN, .value = (double)slab_size};
    return (struct pipeline_setup){.context = &fixture->context,
                                   .device = device,
                                   .source = &fixture->source,
                                   .stages = &fixture->stages,
                                   .method = &copy_method,
                                   .params = &fixture->params,
                                   .selection = slice_selection_from_grid(&geometry->grid),
                                   .device_bytes = SIZE_MAX,
                                   .host_bytes = SIZE_MAX,
                                   .max_slab_size = slab_size,
                                   .max_block_frame_count = block_frame_count};
}

struct volume_buffer {
    float *voxels;
    size_t slice_voxels;
};

static inline bool store_slab(void *state, const struct slab *slab, struct error *)
{
    const struct volume_buffer *volume = state;
    memcpy(volume->voxels + slab->range.first * volume->slice_voxels, slab->voxels,
           range_get_length(slab->range) * volume->slice_voxels * sizeof(float));
    slab_release(slab);
    return true;
}

/* All output slices, for free(). */
static inline float *compute_slices(const struct pipeline_setup *setup, struct pixel_counts *counts)
{
    const size_t slice_voxels = volume_grid_get_slice_voxels(&setup->params->geometry.grid);
    struct volume_buffer volume = {
        calloc(setup->selection.outputs.end * slice_voxels, sizeof(float)), slice_voxels};
    const struct slab_sink sink = {.state = &volume, .max_in_flight = 2, .write = store_slab};
    struct pipeline_totals totals = {};
    struct error error = {};
    if (!pipeline_run(setup, &sink, &totals, &error))
        fail_msg("%s", error.message);
    assert_int_equal(totals.slice_count, range_get_length(setup->selection.outputs));
    *counts = totals.pixels;
    return volume.voxels;
}

/* All sinograms as float [row][projection][column], for free(). */
static inline float *fixture_run(struct fixture *fixture, struct device *device, size_t slab_size,
                                 size_t block_frame_count)
{
    const struct pipeline_setup setup =
        fixture_prepare_setup(fixture, device, slab_size, block_frame_count);
    return compute_slices(&setup, &fixture->counts);
}
