/* Opens a scan on all ranks, and builds the chain of frame sources that reads it:
 * files -> selected frames -> written frames -> row cache -> selected columns -> valid frames ->
 * scatter.
 *
 * Each frame is read by rank 0 (`scatter`), every rank (`each`), or one rank of several (`each`
 * with compressed frames). Collective calls come from the main thread and agree on their result. */
#pragma once

#include "base/context.h"
#include "job/job.h"
#include "scan/frame_source.h"

struct input;

/* Collective. Parses and checks the scan, and gives every rank its description. `*input` is nullptr
 * or an earlier job's input, which is reused with its cached rows if it is the same and unchanged,
 * and closed otherwise. The context must outlive the input. */
bool input_open(const struct context *context, struct input **input, const struct job *job,
                struct error *error);
void input_close(struct input *input);

/* The scan as opened: the selected columns of all selected frames that were written, including
 * blank ones. */
const struct scan *input_get_scan(const struct input *input);

/* Whether `path` is, under any name, one of the input's files or contains one. Valid on rank 0. */
bool input_uses_path(const struct input *input, const char *path);

struct input_request {
    const struct range *rows; /* all that the job will read of every frame; may overlap */
    size_t range_count;
    size_t memory_bytes;           /* this rank's limit for the row cache and for decoding */
    const char *scratch_directory; /* for decoded rows beyond memory_bytes */
    bool is_caching_all;           /* cache rows in memory for later jobs, even uncompressed ones */
    bool is_resumed; /* the job has slices already, so partly blank frames do not refuse it */
};

/* Collective; in each job, before any rows are read, and again if it needs other rows. Decodes
 * compressed chunks, and rejects or excludes blank frames. */
bool input_prepare(struct input *input, const struct input_request *request, struct error *error);

/* After input_prepare; the source and its scan, which has only the frames in use, then stay the
 * same until the input is closed. */
const struct frame_source *input_get_source(const struct input *input);

/* Local, after input_prepare. Partitions the frames in use among the ranks: fills this rank's
 * `frames`, whose probe rows the returned source reads without a prefetch. */
const struct frame_source *input_get_local_frames(const struct input *input,
                                                  struct range frames[STACK_KINDS]);

/* Collective. Fails if an input file changed since input_open. */
bool input_check_unchanged(const struct input *input, struct error *error);

/* Local; after each job, once all reads have ended. Frees the scatter's buffers, and the row cache
 * if it has scratch files. Accepts nullptr. */
void input_end_job(struct input *input);
