/* All that the pipeline creates on the device, except the blocks of raw frames. */
#pragma once

#include "pipeline/setup.h"
#include "reconstruct/quantizer.h"

constexpr int BATCH_BUFFER_COUNT = 2;

struct compute_state {
    struct preprocess *preprocess;
    void *method_state;
    struct quantizer *quantizer;
    struct buffer *voxels[BATCH_BUFFER_COUNT];
};

/* The workspace owns the members and reports failure. `setup` must outlive it. */
struct compute_state compute_state_create(struct workspace *workspace,
                                          const struct pipeline_setup *setup,
                                          const struct preprocess_limits *limits,
                                          size_t batch_size);
