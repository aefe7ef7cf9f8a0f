/* Runs the pipeline on all ranks: assigns slabs round by round, and passes their slices to a sink.
 */
#pragma once

#include "pipeline/pipeline.h"

/* Collective. The sizes of slabs, batches and chunks are the same on all ranks. */
bool pipeline_plan(const struct pipeline_setup *setup, size_t max_in_flight, struct plan *plan,
                   struct error *error);

/* Collective. selection.outputs is the same on all ranks, while their parameters may differ. Adds
 * this rank's figures to `totals`. If the context is cancelled, it fails between two rounds with
 * STATUS_STOPPED. */
bool pipeline_run(const struct pipeline_setup *setup, const struct slab_sink *sink,
                  struct pipeline_totals *totals, struct error *error);
