/* Applies preprocess.normalize to the frames that a job reads. */
#pragma once

#include "base/context.h"
#include "job/settings.h"
#include "scan/frame_source.h"

/* Must not be copied: `source` points to it. */
struct normalization {
    struct frame_source source; /* the input's, with beam levels in its scan */
    struct scan scan;           /* shares the input's arrays */
    double *levels;
};

struct normalization_request {
    const struct job *job;
    const struct frame_source *source;
    /* This rank's part of the frames of `source`, as from input_get_local_frames. */
    const struct frame_source *local_source;
    struct range local_frames[STACK_KINDS];
    bool is_disabled; /* the job's preprocess.normalize counts as none */
};

/* Collective. Release the normalization whatever it returns. */
bool normalization_create(struct normalization *normalization, const struct context *context,
                          const struct normalization_request *request, struct error *error);

/* Accepts a zeroed normalization. */
void normalization_release(struct normalization *normalization);
