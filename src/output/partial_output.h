/* The partial output, which rank 0 locks, examines, creates or resumes, and discards. Local. */
#pragma once

#include "output/checkpoint_log.h"
#include "output/output_paths.h"
#include "output/permissions.h"

/* Must not be copied: `log` points to `paths`. */
struct partial_output {
    const struct context *context;
    const struct output_request *request;
    struct output_paths paths;
    struct checkpoint_log log;
    struct manifest manifest; /* from the log; empty if it has none that is readable */
    struct progress_counts resumed;
    size_t logged_segment_count;
    int descriptor;                 /* identifies the file from partial_output_begin on, or -1 */
    struct permissions permissions; /* of the output that it replaces */
    bool is_created;                /* by this job */
    bool is_obsolete;               /* it has been renamed or removed */
};

/* Every rank: resolves the paths. Call partial_output_close whatever it returns. */
bool partial_output_init(struct partial_output *partial, const struct context *context,
                         const struct output_request *request, struct error *error);

/* Also examines the finished output, if there is one. */
bool partial_output_open(struct partial_output *partial, bool is_read_only,
                         struct output_state *state, struct error *error);

/* Checks the free space, sets target->shape, and creates or reopens the partial output. */
bool partial_output_begin(struct partial_output *partial, const struct partition *partition,
                          struct output_target *target, struct error *error);

/* Fails unless the partial output and its lock still belong to this job. Restores a checkpoint log
 * that was only removed, so no other thread may be using it. */
bool partial_output_check_ownership(struct partial_output *partial, struct error *error);

/* Before the rename: also verifies every slice, and updates `permissions`. */
bool partial_output_verify(struct partial_output *partial, const struct output_shape *shape,
                           const struct slice_checksum *checksums, struct error *error);

/* Removes a partial output that this job created if it has no checkpoint, and releases the lock. */
void partial_output_close(struct partial_output *partial);
