#include "pipeline/pipeline.h"

#include "base/channel.h"
#include "base/clock.h"
#include "base/thread_pool.h"
#include "device/transfer.h"
#include "pipeline/compute_state.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* Each buffer circulates between two threads, through one channel in each direction. */
enum channel_kind {
    SLABS_TO_LOAD,
    SLABS_TO_COMPUTE,
    FREE_BLOCKS,
    LOADED_BLOCKS,
    FREE_BATCHES,
    COMPUTED_BATCHES,
    FREE_CHUNKS,
    DOWNLOADED_CHUNKS,
    CHANNEL_KINDS
};

constexpr int THREAD_COUNT = 3;
constexpr double RELEASE_POLL_SECONDS = 2e-4;

struct slab_request {
    struct range outputs;
    struct footprint footprint; /* to read; empty if the previous slab's sinograms are reused */
};

struct staging_block {
    struct pinned *memory;
    struct event *uploaded;
};

struct device_block {
    struct buffer *samples;
    struct frame_region region;
    struct event *uploaded, *consumed;
};

struct device_batch {
    struct buffer *voxels;
    struct range outputs;
    struct pixel_counts pixel_counts; /* up to and including its slab */
    struct event *computed, *downloaded;
};

struct host_chunk {
    struct pipeline *pipeline;
    struct pinned *memory;
    struct range outputs;
    struct pixel_counts pixel_counts;
    struct event *downloaded;
};

struct pipeline {
    const struct pipeline_setup *setup;
    const struct plan *plan;
    struct channel *channels[CHANNEL_KINDS];
    struct thread threads[THREAD_COUNT];

    /* Owned by the thread that last received them from a channel. */
    struct slab_request slabs[FRAME_SOURCE_PREFETCH_DEPTH];
    struct device_block *blocks;
    struct device_batch batches[BATCH_BUFFER_COUNT];
    struct host_chunk *chunks;

    /* The caller's. */
    size_t submitted_count;
    struct footprint sinogram_footprint; /* of the last submitted slab */
    struct pixel_counts received_pixel_counts;

    /* The load thread's. */
    struct staging_block staging[STAGING_BLOCK_COUNT];
    double read_seconds;

    /* The compute thread's. */
    struct workspace *workspace;
    struct compute_state compute;
    struct event *preprocessed;
    struct pixel_counts computed_pixel_counts;

    atomic_size_t unreleased_chunk_count;
    atomic_bool is_aborted;
    pthread_mutex_t lock; /* serialises the writes to the members below */
    bool has_failed;
    struct error error;
};

static void abort_threads(struct pipeline *pipeline)
{
    pipeline->is_aborted = true;
    for (size_t i = 0; i < CHANNEL_KINDS; i++)
        if (pipeline->channels[i])
            channel_close(pipeline->channels[i]);
}

/* The first failure aborts the other threads, and pipeline_receive_chunk reports it. */
static bool finish_thread(struct pipeline *pipeline, bool ok, const struct error *error)
{
    pthread_mutex_lock(&pipeline->lock);
    if (!ok && !pipeline->has_failed) {
        pipeline->has_failed = true;
        pipeline->error = *error;
    }
    pthread_mutex_unlock(&pipeline->lock);
    abort_threads(pipeline);
    return true;
}

/* nullptr once aborted. */
static void *receive_item(struct pipeline *pipeline, enum channel_kind channel)
{
    void *item = channel_receive(pipeline->channels[channel]);
    return pipeline->is_aborted ? nullptr : item;
}

static void send_item(struct pipeline *pipeline, enum channel_kind channel, void *item)
{
    channel_send(pipeline->channels[channel], item);
}

static bool needs_frames(const struct slab_request *slab)
{
    return range_get_length(slab->footprint.rows) > 0;
}

static bool load_block(struct pipeline *pipeline, const struct frame_region *region,
                       struct staging_block *staging, struct error *error)
{
    const struct pipeline_setup *setup = pipeline->setup;
    if (!staging->memory)
        staging->memory = pinned_acquire(setup->device, pipeline->plan->block_bytes, error);
    if (!staging->memory || !event_wait(staging->uploaded, error))
        return false;
    const double start = clock_get_seconds();
    if (!frame_source_read(setup->source, region, pinned_get_memory(staging->memory), error))
        return false;
    pipeline->read_seconds += clock_get_seconds() - start;

    struct device_block *block = receive_item(pipeline, FREE_BLOCKS);
    if (!block)
        return true;
    block->region = *region;
    if (!transfer_upload(staging->memory, block->samples,
                         frame_region_get_bytes(region, setup->params->scan), block->consumed,
                         &block->uploaded, error))
        return false;
    event_copy(&staging->uploaded, block->uploaded);
    send_item(pipeline, LOADED_BLOCKS, block);
    return true;
}

static bool load_slabs(void *user_data, struct error *error)
{
    struct pipeline *pipeline = user_data;
    const struct scan *scan = pipeline->setup->params->scan;
    bool ok = true;
    size_t loaded_count = 0;
    for (const struct slab_request *slab; ok && (slab = receive_item(pipeline, SLABS_TO_LOAD));) {
        const struct footprint footprint = slab->footprint;
        const size_t block_count = plan_count_blocks(pipeline->plan, scan, footprint);
        for (size_t i = 0; ok && i < block_count && !pipeline->is_aborted; i++) {
            const struct frame_region region = plan_get_block(pipeline->plan, scan, footprint, i);
            ok = load_block(pipeline, &region,
                            &pipeline->staging[loaded_count++ % STAGING_BLOCK_COUNT], error);
        }
    }
    return finish_thread(pipeline, ok, error);
}

static bool preprocess_slab(struct pipeline *pipeline, const struct slab_request *slab,
                            struct error *error)
{
    const struct pipeline_setup *setup = pipeline->setup;
    struct preprocess *preprocess = pipeline->compute.preprocess;
    const size_t block_count =
        plan_count_blocks(pipeline->plan, setup->params->scan, slab->footprint);
    const struct image_view sinograms =
        setup->method->begin_slab(pipeline->compute.method_state, slab->outputs);
    preprocess_begin_slab(preprocess, slice_selection_get_bounds(&setup->selection, slab->outputs),
                          &sinograms);
    workspace_set_label(pipeline->workspace, nullptr);
    for (size_t i = 0; i < block_count; i++) {
        struct device_block *block = receive_item(pipeline, LOADED_BLOCKS);
        if (!block)
            return true;
        workspace_enqueue_wait(pipeline->workspace, block->uploaded);
        preprocess_add_block(preprocess, &block->region, block->samples);
        workspace_record_event(pipeline->workspace, &block->consumed);
        send_item(pipeline, FREE_BLOCKS, block);
    }
    preprocess_finish_slab(preprocess);
    workspace_record_event(pipeline->workspace, &pipeline->preprocessed);
    if (!event_wait(pipeline->preprocessed, error))
        return false;
    pipeline->computed_pixel_counts = preprocess_read_pixel_counts(preprocess);
    return workspace_check(pipeline->workspace, error);
}

static bool reconstruct_slab(struct pipeline *pipeline, struct range outputs, struct error *error)
{
    const struct compute_state *compute = &pipeline->compute;
    const size_t batch_size = pipeline->plan->batch_size;
    for (size_t i = 0; i < divide_up(range_get_length(outputs), batch_size); i++) {
        struct device_batch *batch = receive_item(pipeline, FREE_BATCHES);
        if (!batch)
            return true;
        batch->outputs = range_get_part(outputs, batch_size, i);
        batch->pixel_counts = pipeline->computed_pixel_counts;
        workspace_enqueue_wait(pipeline->workspace, batch->downloaded);
        pipeline->setup->method->finish_slab(
            compute->method_state, batch->outputs,
            quantizer_get_input(compute->quantizer, batch->voxels));
        quantizer_enqueue(compute->quantizer, range_get_length(batch->outputs), batch->voxels);
        workspace_record_event(pipeline->workspace, &batch->computed);
        if (!workspace_check(pipeline->workspace, error))
            return false;
        send_item(pipeline, COMPUTED_BATCHES, batch);
    }
    return true;
}

static bool compute_slabs(void *user_data, struct error *error)
{
    struct pipeline *pipeline = user_data;
    pipeline->compute = compute_state_create(pipeline->workspace, pipeline->setup,
                                             &pipeline->plan->limits, pipeline->plan->batch_size);
    for (size_t i = 0; i < BATCH_BUFFER_COUNT; i++) {
        pipeline->batches[i].voxels = pipeline->compute.voxels[i];
        send_item(pipeline, FREE_BATCHES, &pipeline->batches[i]);
    }
    bool ok = workspace_check(pipeline->workspace, error);
    for (const struct slab_request *slab; ok && (slab = receive_item(pipeline, SLABS_TO_COMPUTE));)
        ok = (!needs_frames(slab) || preprocess_slab(pipeline, slab, error)) &&
             reconstruct_slab(pipeline, slab->outputs, error);
    return finish_thread(pipeline, ok, error);
}

static bool download_batch(struct pipeline *pipeline, struct device_batch *batch,
                           struct error *error)
{
    const size_t chunk_size = pipeline->plan->chunk_size;
    const size_t slice_bytes = recon_params_get_slice_bytes(pipeline->setup->params);
    /* Waiting here bounds the wait in pipeline_receive_chunk, however long a batch takes. */
    if (!event_wait(batch->computed, error))
        return false;
    for (size_t i = 0; i < divide_up(range_get_length(batch->outputs), chunk_size); i++) {
        struct host_chunk *chunk = receive_item(pipeline, FREE_CHUNKS);
        if (!chunk)
            return true;
        chunk->outputs = range_get_part(batch->outputs, chunk_size, i);
        chunk->pixel_counts = batch->pixel_counts;
        if (!transfer_download(batch->voxels, i * chunk_size * slice_bytes, chunk->memory,
                               range_get_length(chunk->outputs) * slice_bytes, &chunk->downloaded,
                               error))
            return false;
        event_copy(&batch->downloaded, chunk->downloaded);
        send_item(pipeline, DOWNLOADED_CHUNKS, chunk);
    }
    send_item(pipeline, FREE_BATCHES, batch);
    return true;
}

static bool download_batches(void *user_data, struct error *error)
{
    struct pipeline *pipeline = user_data;
    const struct pipeline_setup *setup = pipeline->setup;
    const size_t chunk_bytes =
        pipeline->plan->chunk_size * recon_params_get_slice_bytes(setup->params);
    bool ok = true;
    for (size_t i = 0; ok && i < pipeline->plan->host_chunk_count; i++) {
        struct host_chunk *chunk = &pipeline->chunks[i];
        chunk->pipeline = pipeline;
        chunk->memory = pinned_acquire(setup->device, chunk_bytes, error);
        ok = chunk->memory != nullptr;
        send_item(pipeline, FREE_CHUNKS, chunk);
    }
    for (struct device_batch *batch; ok && (batch = receive_item(pipeline, COMPUTED_BATCHES));)
        ok = download_batch(pipeline, batch, error);
    return finish_thread(pipeline, ok, error);
}

static bool start_threads(struct pipeline *pipeline, struct error *error)
{
    const struct plan *plan = pipeline->plan;
    struct workspace *workspace = pipeline->workspace;
    const size_t capacity =
        plan->device_block_count + plan->host_chunk_count + FRAME_SOURCE_PREFETCH_DEPTH;
    for (size_t i = 0; i < CHANNEL_KINDS; i++) {
        pipeline->channels[i] = channel_create(capacity, error);
        if (!pipeline->channels[i])
            return false;
    }
    pipeline->blocks = allocate_array(plan->device_block_count, sizeof *pipeline->blocks, error);
    pipeline->chunks = allocate_array(plan->host_chunk_count, sizeof *pipeline->chunks, error);
    if (!pipeline->blocks || !pipeline->chunks)
        return false;
    for (size_t i = 0; i < plan->device_block_count; i++) {
        pipeline->blocks[i].samples = buffer_create(workspace, plan->block_bytes, nullptr);
        workspace_record_event(workspace, &pipeline->blocks[i].consumed);
        send_item(pipeline, FREE_BLOCKS, &pipeline->blocks[i]);
    }
    return workspace_check(workspace, error) &&
           thread_start(&pipeline->threads[0], compute_slabs, pipeline, error) &&
           thread_start(&pipeline->threads[1], load_slabs, pipeline, error) &&
           thread_start(&pipeline->threads[2], download_batches, pipeline, error);
}

struct pipeline *pipeline_start(const struct pipeline_setup *setup, const struct plan *plan,
                                struct error *error)
{
    struct pipeline *pipeline = allocate_array(1, sizeof *pipeline, error);
    if (!pipeline)
        return nullptr;
    pipeline->setup = setup;
    pipeline->plan = plan;
    pthread_mutex_init(&pipeline->lock, nullptr);
    pipeline->workspace = workspace_create(setup->device, setup->params->job->device.fft, error);
    if (pipeline->workspace && start_threads(pipeline, error))
        return pipeline;
    pipeline_stop(pipeline, &(struct pipeline_totals){});
    return nullptr;
}

struct footprint pipeline_get_next_footprint(const struct pipeline *pipeline, struct range outputs)
{
    const struct footprint footprint =
        pipeline_setup_get_sinogram_footprint(pipeline->setup, outputs);
    if (memcmp(&footprint, &pipeline->sinogram_footprint, sizeof footprint) == 0)
        return (struct footprint){};
    return pipeline_setup_get_input_footprint(pipeline->setup, outputs);
}

void pipeline_submit_slab(struct pipeline *pipeline, struct range outputs)
{
    if (range_get_length(outputs) == 0)
        return;
    struct slab_request *slab =
        &pipeline->slabs[pipeline->submitted_count++ % FRAME_SOURCE_PREFETCH_DEPTH];
    *slab = (struct slab_request){outputs, pipeline_get_next_footprint(pipeline, outputs)};
    pipeline->sinogram_footprint = pipeline_setup_get_sinogram_footprint(pipeline->setup, outputs);
    if (needs_frames(slab))
        send_item(pipeline, SLABS_TO_LOAD, slab);
    send_item(pipeline, SLABS_TO_COMPUTE, slab);
}

static void release_chunk(void *owner)
{
    struct host_chunk *chunk = owner;
    struct pipeline *pipeline = chunk->pipeline;
    send_item(pipeline, FREE_CHUNKS, chunk);
    pipeline->unreleased_chunk_count--;
}

bool pipeline_receive_chunk(struct pipeline *pipeline, double timeout_seconds, struct slab *chunk,
                            struct error *error)
{
    struct host_chunk *received =
        channel_receive_with_timeout(pipeline->channels[DOWNLOADED_CHUNKS], timeout_seconds);
    if (pipeline->is_aborted) {
        *error = pipeline->error;
        return false;
    }
    if (!received)
        return true;
    if (!event_wait(received->downloaded, error))
        return false;
    pipeline->unreleased_chunk_count++;
    pipeline->received_pixel_counts = received->pixel_counts;
    *chunk = (struct slab){received->outputs, pinned_get_memory(received->memory), release_chunk,
                           received};
    return true;
}

struct pixel_counts pipeline_get_pixel_counts(const struct pipeline *pipeline)
{
    return pipeline->received_pixel_counts;
}

static void add_totals(struct pipeline *pipeline, struct pipeline_totals *totals)
{
    totals->pixels.repaired += pipeline->received_pixel_counts.repaired;
    totals->pixels.clamped += pipeline->received_pixel_counts.clamped;
    totals->pixels.outliers += pipeline->received_pixel_counts.outliers;
    totals->read_seconds += pipeline->read_seconds;
    if (pipeline->submitted_count == 0 || pipeline->has_failed)
        return;
    const struct device_times times = workspace_get_times(pipeline->workspace);
    for (size_t i = 0; i < times.count; i++)
        *device_times_find_or_add(&totals->device, times.stages[i].label) +=
            times.stages[i].seconds;
    totals->clipped_voxels += quantizer_count_clipped(pipeline->compute.quantizer);
}

static void release_buffers(struct pipeline *pipeline)
{
    const struct plan *plan = pipeline->plan;
    for (size_t i = 0; i < STAGING_BLOCK_COUNT; i++) {
        event_copy(&pipeline->staging[i].uploaded, nullptr);
        pinned_release(pipeline->staging[i].memory);
    }
    for (size_t i = 0; pipeline->blocks && i < plan->device_block_count; i++) {
        event_copy(&pipeline->blocks[i].uploaded, nullptr);
        event_copy(&pipeline->blocks[i].consumed, nullptr);
    }
    for (size_t i = 0; i < BATCH_BUFFER_COUNT; i++) {
        event_copy(&pipeline->batches[i].computed, nullptr);
        event_copy(&pipeline->batches[i].downloaded, nullptr);
    }
    for (size_t i = 0; pipeline->chunks && i < plan->host_chunk_count; i++) {
        event_copy(&pipeline->chunks[i].downloaded, nullptr);
        pinned_release(pipeline->chunks[i].memory);
    }
    event_copy(&pipeline->preprocessed, nullptr);
    free(pipeline->blocks);
    free(pipeline->chunks);
}

void pipeline_stop(struct pipeline *pipeline, struct pipeline_totals *totals)
{
    struct error unused;
    abort_threads(pipeline);
    for (size_t i = 0; i < THREAD_COUNT; i++)
        thread_join(&pipeline->threads[i], &unused);
    while (pipeline->unreleased_chunk_count > 0)
        clock_sleep(RELEASE_POLL_SECONDS);

    add_totals(pipeline, totals);
    workspace_destroy(pipeline->workspace);
    release_buffers(pipeline);
    for (size_t i = 0; i < CHANNEL_KINDS; i++)
        channel_destroy(pipeline->channels[i]);
    pthread_mutex_destroy(&pipeline->lock);
    free(pipeline);
}
