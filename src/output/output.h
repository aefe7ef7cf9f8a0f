/* The output, in any format: locked, written as a partial output through a slab_sink, resumed, and
 * renamed when complete. Unless marked local, calls are collective, come from the main thread and
 * agree on their result. */
#pragma once

#include "base/context.h"
#include "output/output_types.h"
#include "pipeline/slab_sink.h"

struct output;

/* Locks the path, refuses an output that may not be replaced, and examines a partial one. If
 * `is_read_only`, it locks and modifies nothing. The context must outlive the output, and the
 * request's pointers must be valid in every call but output_close. */
struct output *output_open(const struct context *context, const struct output_request *request,
                           bool is_read_only, struct output_state *state, struct error *error);

/* Releases all slabs and the lock; an unfinished output stays resumable. Accepts nullptr. Every
 * rank must call it: after a failure it closes the shared file. */
void output_close(struct output *output);

/* Local. Makes output_close remove the partial output instead of keeping it for resuming. No effect
 * after output_finish, whose errors concern the destination and not the voxels. */
void output_abandon(struct output *output);

/* Local. The sink's max_in_flight; with fewer slabs in flight, writer threads are idle. */
size_t output_get_max_in_flight(const struct output *output);

/* Local. The sink that writes the slices from resumed_slice_count on. The plan's pointers must
 * outlive the output. */
struct slab_sink output_create_sink(struct output *output, const struct output_plan *plan);

/* Stores the report and the preview, syncs, and renames the output to its final path. */
bool output_finish(struct output *output, const struct output_report *report, struct error *error);

/* Local. If `path` is an output of tomolith, `*yaml` is its stored job, for free(); any other HDF5
 * file or directory is an error; otherwise `*yaml` is nullptr. */
bool output_read_stored_job(const char *path, char **yaml, struct error *error);

/* On rank 0. Those stored in the partial output that is being resumed. */
const struct shifts *output_get_resumed_shifts(const struct output *output);
