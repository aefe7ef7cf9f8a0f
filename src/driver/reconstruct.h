/* The commands on a whole scan. Collective: every rank passes the same job, and gets the same
 * result. */
#pragma once

#include "driver/driver.h"
#include "output/output.h"
#include "pipeline/plan.h"

struct job_result {
    char output_path[PATH_MAX];
    struct resolved_params resolved;
    size_t slice_count, resumed_slice_count;
    bool was_complete; /* the output already held this job */
    double seconds;
};

/* Cancellation is an error with STATUS_STOPPED. A failed job frees all its resources. */
bool driver_reconstruct(struct driver *driver, const struct job *job, struct job_result *result,
                        struct error *error);

struct job_plan {
    struct job job; /* with the axis, the field of view and the output's path resolved */
    struct resolved_params resolved;
    struct output_state output_state;
    struct volume_grid grid;
    size_t output_bytes, host_budget;
    struct plan pipeline;
    const char *kernel_name;
};

/* Resolves and plans the job, and writes nothing. */
bool driver_plan(struct driver *driver, const struct job *job, struct job_plan *plan,
                 struct error *error);

/* What the job's output holds so far. Needs no device, and reads no rows. */
bool driver_examine(const struct context *context, const struct job *job,
                    char output_path[PATH_MAX], struct output_state *state, struct error *error);

/* Finds the centre, whatever the job gives for it, and the tilt if that is automatic. */
bool driver_find_center(struct driver *driver, const struct job *job,
                        struct resolved_params *resolved, struct error *error);
