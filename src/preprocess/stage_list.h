/* The stages that a job can run, in order, and the results of their pre-passes. */
#pragma once

#include "preprocess/stage.h"

constexpr int MAX_STAGE_COUNT = 8;

struct stage_list {
    const struct stage *stages[MAX_STAGE_COUNT]; /* nullptr entries are skipped */
    void *prepass_results[MAX_STAGE_COUNT];
};

struct stage_list stage_list_get_default();

/* Collective. Runs each pre-pass that has no result yet and whose stage is enabled on any rank,
 * with rank 0's `params`. */
bool stage_list_run_prepasses(struct stage_list *list, const struct context *context,
                              const struct frame_source *source, const struct recon_params *params,
                              struct error *error);

/* Frees the pre-pass results. */
void stage_list_destroy(struct stage_list *list);
