/* One rank's path from raw rows to finished slices. Three threads load, compute and download
 * concurrently, while the caller writes. All calls are local. Ranges of `outputs` are positions in
 * the setup's selection. */
#pragma once

#include "device/profiler.h"
#include "pipeline/plan.h"
#include "pipeline/slab_sink.h"

struct pipeline;

/* Does not block: programs are built and memory is pinned while the first slab is read. `setup` and
 * `plan` must outlive the pipeline. */
struct pipeline *pipeline_start(const struct pipeline_setup *setup, const struct plan *plan,
                                struct error *error);

/* What must be prefetched before `outputs` are submitted next. It is empty if they reuse the
 * previous slab's sinograms. */
struct footprint pipeline_get_next_footprint(const struct pipeline *pipeline, struct range outputs);

/* At most FRAME_SOURCE_PREFETCH_DEPTH slabs may be submitted and not yet fully received. */
void pipeline_submit_slab(struct pipeline *pipeline, struct range outputs);

/* Gives the next chunk, which the caller must release. Leaves `chunk` unchanged on a timeout. */
bool pipeline_receive_chunk(struct pipeline *pipeline, double timeout_seconds, struct slab *chunk,
                            struct error *error);

/* Of the slabs from which chunks were received. */
struct pixel_counts pipeline_get_pixel_counts(const struct pipeline *pipeline);

struct pipeline_totals {
    struct pixel_counts pixels;
    size_t clipped_voxels;
    size_t slice_count;
    double read_seconds, write_seconds;
    struct device_times device;
};

/* Discards unfinished work, waits for the device and for the release of all received chunks, adds
 * its figures to `totals`, and frees everything. */
void pipeline_stop(struct pipeline *pipeline, struct pipeline_totals *totals);
