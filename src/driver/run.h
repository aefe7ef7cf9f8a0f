/* One execution of a job, and the steps that all commands on a scan share. Unless marked local,
 * the functions are collective and agree on their result. */
#pragma once

#include "driver/driver.h"
#include "driver/normalization.h"
#include "output/output.h"
#include "output/stop_request.h"
#include "pipeline/scheduler.h"

/* Must not be copied: its context points to it. */
struct run {
    struct driver *driver;
    struct context context; /* the driver's, and also cancelled by `tomolith stop` */
    const struct job *job;
    struct stage_list stages;
    size_t covered_slice_count;
    struct range slices;       /* of the grid, that the job selects */
    struct shifts file_shifts; /* final after run_resolve_shifts */
    char input_identity[1100]; /* of the scan and the shifts */
    size_t host_bytes;         /* this rank's budget */
    double start_time, center_seconds;

    /* After run_open_output. */
    char output_path[PATH_MAX];
    struct output *output;
    struct output_state output_state;
    struct stop_monitor stop_monitor; /* on rank 0 */

    /* After run_prepare_input. */
    struct normalization normalization;
    const struct frame_source *source;

    double automatic_tilt;      /* the value of geometry.tilt: auto; 0 until it is known */
    struct recon_params params; /* after run_set_params */
};

/* Opens the scan and checks the job against it. The job must outlive the run. Call run_close
 * whatever it returns. */
bool run_open(struct run *run, struct driver *driver, const struct job *job, struct error *error);
void run_close(struct run *run);

/* Resolves the output's path, refuses one that is the input under any name, and calls output_open.
 * `job` and `variant` are as in struct output_request. */
bool run_open_output(struct run *run, const struct job *job, const char *variant, bool read_only,
                     struct error *error);

/* Parameters with the axis at one edge of the detector, for questions that must be answered before
 * the axis is known. They point to the job in the same struct. */
struct provisional_params {
    struct job job;
    struct recon_params params;
};

/* Local. Call recon_params_destroy whatever it returns. */
bool run_create_provisional_params(const struct run *run, const struct job *job,
                                   bool is_at_right_edge, struct provisional_params *provisional,
                                   struct error *error);

/* Local. For each range of slices, the detector rows that `job` needs for any centre. */
bool run_find_detector_rows(const struct run *run, const struct job *job,
                            const struct range *slices, size_t range_count, struct range *rows,
                            struct error *error);

/* Prepares the input for reading these ranges of detector rows. */
bool run_prepare_input(struct run *run, const struct range *rows, size_t range_count,
                       struct error *error);

/* After run_prepare_input. Refuses a scan that fails a consistency check. */
bool run_check_consistency(struct run *run, struct error *error);

/* After run_prepare_input. Takes the centre and tilt of `job`, or searches for them. */
bool run_find_axis(struct run *run, const struct job *job, struct resolved_params *resolved,
                   struct error *error);

/* Local, after run_prepare_input. recon_params_create for the frames in use. */
bool run_create_params(const struct run *run, const struct job *job,
                       const struct resolved_params *resolved, struct recon_params *params,
                       struct error *error);

/* Replaces run->params. */
bool run_set_params(struct run *run, const struct job *job, const struct resolved_params *resolved,
                    struct error *error);

/* Binds the devices, and checks that they can run the job's kernel. */
bool run_bind_device(struct run *run, struct error *error);

/* Local, after run_bind_device. */
struct pipeline_setup run_get_pipeline_setup(struct run *run, const struct recon_params *params,
                                             struct slice_selection selection);

/* Local, after run_bind_device. The kernel that rank 0 runs. */
const char *run_get_kernel_name(const struct run *run);
