#include "pipeline/scheduler.h"

#include "base/clock.h"
#include "comm/comm.h"
#include "device/device.h"

#include <stdlib.h>

/* How long a rank waits for its device before it checks whether another rank has failed. */
constexpr double POLL_TIMEOUT_SECONDS = 0.5;
constexpr double MAX_REPAIRED_FRACTION = 0.05;

struct scheduler {
    const struct pipeline_setup *setup;
    const struct comm *comm;
    const struct slab_sink *sink;
    struct pipeline_totals *totals;
    struct plan plan;
    struct partition partition;
    struct pipeline *pipeline;
    struct footprint *footprints; /* by rank */
    double first_round_end_time;
};

bool pipeline_plan(const struct pipeline_setup *setup, size_t max_in_flight, struct plan *plan,
                   struct error *error)
{
    const struct comm *comm = setup->context->comm;
    const struct plan_target target = {.traits = &device_get_entry(setup->device)->traits,
                                       .rank_count = comm_get_size(comm),
                                       .max_in_flight = max_in_flight};
    if (!comm_sync_error(comm, plan_choose(plan, setup, &target, error), error))
        return false;
    size_t sizes[] = {plan->slab_size, plan->batch_size, plan->chunk_size};
    comm_allreduce_sizes(comm, REDUCE_MIN, sizes, COUNT_OF(sizes));
    plan->slab_size = sizes[0];
    plan->batch_size = sizes[1];
    plan->chunk_size = sizes[2];
    return true;
}

static struct range get_local_slab(const struct scheduler *scheduler, size_t round)
{
    return partition_get_slab(&scheduler->partition, round, comm_get_rank(scheduler->comm));
}

static bool begin_round(struct scheduler *scheduler, size_t round, struct error *error)
{
    if (round >= partition_get_round_count(&scheduler->partition))
        return true;
    const struct frame_source *source = scheduler->setup->source;
    const struct range outputs = get_local_slab(scheduler, round);
    const struct footprint footprint = pipeline_get_next_footprint(scheduler->pipeline, outputs);
    comm_allgather(scheduler->comm, &footprint, sizeof footprint, scheduler->footprints);
    if (source->prefetch && !source->prefetch(source->state, scheduler->footprints, error))
        return false;
    pipeline_submit_slab(scheduler->pipeline, outputs);
    return true;
}

/* In ascending order of precedence. */
enum poll_result { POLL_ROUND_COMPLETE, POLL_HAS_CHUNK, POLL_TIMEOUT, POLL_FAILED };

/* Waits until every rank has a chunk or expects none, or until any rank fails. */
static enum poll_result wait_for_chunks(struct scheduler *scheduler, bool expects_chunk,
                                        struct slab *chunk, struct error *error)
{
    for (;;) {
        const bool ok =
            !expects_chunk || chunk->voxels ||
            pipeline_receive_chunk(scheduler->pipeline, POLL_TIMEOUT_SECONDS, chunk, error);
        size_t result = !ok             ? POLL_FAILED
                        : chunk->voxels ? POLL_HAS_CHUNK
                        : expects_chunk ? POLL_TIMEOUT
                                        : POLL_ROUND_COMPLETE;
        comm_allreduce_sizes(scheduler->comm, REDUCE_MAX, &result, 1);
        if (result == POLL_FAILED) {
            slab_release(chunk);
            comm_exchange_error(scheduler->comm, ok, error);
        }
        if (result != POLL_TIMEOUT)
            return (enum poll_result)result;
    }
}

static bool write_round(struct scheduler *scheduler, size_t round, struct error *error)
{
    for (size_t remaining_count = range_get_length(get_local_slab(scheduler, round));;) {
        struct slab chunk = {};
        const enum poll_result result =
            wait_for_chunks(scheduler, remaining_count > 0, &chunk, error);
        if (result != POLL_HAS_CHUNK)
            return result == POLL_ROUND_COMPLETE;
        const double start = clock_get_seconds();
        if (!scheduler->sink->write(scheduler->sink->state, &chunk, error))
            return false;
        scheduler->totals->write_seconds += clock_get_seconds() - start;
        scheduler->totals->slice_count += range_get_length(chunk.range);
        remaining_count -= range_get_length(chunk.range);
    }
}

/* The detector pixels that the first `output_count` outputs own. */
static double count_pixels(const struct pipeline_setup *setup, size_t output_count)
{
    const struct geometry *geometry = &setup->params->geometry;
    const struct range slices =
        slice_selection_get_bounds(&setup->selection, (struct range){0, output_count});
    return (double)(range_get_length(geometry_get_footprint(geometry, slices).projections) *
                    range_get_length(geometry_get_detector_rows(geometry, slices)) *
                    geometry->column_count * geometry->binning);
}

/* Fails as soon as the repairs so far exceed MAX_REPAIRED_FRACTION of all the job's pixels. */
static bool check_repairs(const struct pipeline_setup *setup, struct progress_counts progress,
                          struct error *error)
{
    const struct job *job = setup->params->job;
    const double repaired_count = (double)progress.repaired_pixels;
    if (!index_list_is_range(setup->selection.slices) ||
        job->input.tolerate & TOLERATE_BAD_PIXELS ||
        repaired_count / count_pixels(setup, setup->selection.outputs.end) <= MAX_REPAIRED_FRACTION)
        return true;
    return fail(error, STATUS_INVALID,
                "%s: %.1f%% of the pixels read are dead or not finite, and over %.0f%% is refused: "
                "check the flats and darks, or add bad_pixels to input.tolerate",
                job->input.file, 100 * repaired_count / count_pixels(setup, progress.slices),
                100 * MAX_REPAIRED_FRACTION);
}

static void log_round(struct scheduler *scheduler, size_t round, size_t finished_count)
{
    const struct partition *partition = &scheduler->partition;
    if (round == 0) {
        scheduler->first_round_end_time = clock_get_seconds();
        return;
    }
    const double rate = (double)(round * partition->rank_count * partition->slab_size) /
                        (clock_get_seconds() - scheduler->first_round_end_time);
    log_progress(scheduler->setup->context, "%zu of %zu slices, %.1f a second, %.0f s left",
                 finished_count, partition->slices.end, rate,
                 (double)(partition->slices.end - finished_count) / rate);
}

static bool end_round(struct scheduler *scheduler, size_t round, struct error *error)
{
    const struct slab_sink *sink = scheduler->sink;
    const size_t total_count = scheduler->partition.slices.end;
    const size_t finished_count = partition_get_round(&scheduler->partition, round).end;
    const bool is_stopping =
        finished_count < total_count &&
        comm_allreduce_any(scheduler->comm, context_is_cancelled(scheduler->setup->context));
    const double start = clock_get_seconds();
    size_t repaired_count = pipeline_get_pixel_counts(scheduler->pipeline).repaired;
    comm_allreduce_sizes(scheduler->comm, REDUCE_SUM, &repaired_count, 1);
    const struct progress_counts progress = {finished_count,
                                             sink->repaired_pixels + repaired_count};
    if (!check_repairs(scheduler->setup, progress, error) ||
        (sink->checkpoint && !sink->checkpoint(sink->state, progress, is_stopping, error)))
        return false;
    scheduler->totals->write_seconds += clock_get_seconds() - start;
    log_round(scheduler, round, finished_count);
    return !is_stopping ||
           fail(error, STATUS_STOPPED,
                "stopped on request after %zu of %zu slices: run the same job again to continue",
                finished_count, total_count);
}

static bool run_rounds(struct scheduler *scheduler, struct error *error)
{
    const struct slab_sink *sink = scheduler->sink;
    const size_t lookahead = FRAME_SOURCE_PREFETCH_DEPTH - 1;
    /* The first slab is read while the output is created, and the others ahead of each write. */
    bool ok = begin_round(scheduler, 0, error) &&
              (!sink->begin || sink->begin(sink->state, &scheduler->partition, error));
    for (size_t round = 1; ok && round < lookahead; round++)
        ok = begin_round(scheduler, round, error);
    for (size_t round = 0; ok && round < partition_get_round_count(&scheduler->partition); round++)
        ok = begin_round(scheduler, round + lookahead, error) &&
             write_round(scheduler, round, error) && end_round(scheduler, round, error);
    return ok;
}

bool pipeline_run(const struct pipeline_setup *setup, const struct slab_sink *sink,
                  struct pipeline_totals *totals, struct error *error)
{
    const struct comm *comm = setup->context->comm;
    struct scheduler scheduler = {.setup = setup, .comm = comm, .sink = sink, .totals = totals};
    if (!pipeline_plan(setup, sink->max_in_flight, &scheduler.plan, error) ||
        !stage_list_run_prepasses(setup->stages, setup->context, setup->source, setup->params,
                                  error))
        return false;
    scheduler.partition = (struct partition){setup->selection.outputs, comm_get_size(comm),
                                             scheduler.plan.slab_size, scheduler.plan.chunk_size};
    scheduler.footprints = allocate_array(comm_get_size(comm), sizeof *scheduler.footprints, error);
    if (scheduler.footprints)
        scheduler.pipeline = pipeline_start(setup, &scheduler.plan, error);
    const bool ok = comm_sync_error(comm, scheduler.pipeline != nullptr, error) &&
                    run_rounds(&scheduler, error);
    if (scheduler.pipeline)
        pipeline_stop(scheduler.pipeline, totals);
    free(scheduler.footprints);
    return ok;
}
