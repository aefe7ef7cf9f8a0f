/* A job applied to a scan, with nothing left automatic: all that stages and methods read. */
#pragma once

#include "geometry/geometry.h"
#include "scan/optics.h"

/* The values of the keys that can be `auto`. An output stores them for resuming. */
struct resolved_params {
    double center;            /* detector columns */
    double center_confidence; /* 0 to 1; NAN if the centre was given */
    double tilt;              /* degrees */
    double range[2];          /* of the integer voxel types */
};

/* Immutable. */
struct recon_params {
    const struct job *job;
    const struct scan *scan;
    struct optics optics;
    struct resolved_params resolved;
    struct geometry geometry;
};

/* Checks the job against the scan, as far as is possible before the axis is known. */
bool recon_params_check(const struct job *job, const struct scan *scan, struct error *error);

/* The job and the scan must outlive the parameters; `shifts` is as for geometry_create. Call
 * recon_params_destroy whatever it returns. */
bool recon_params_create(struct recon_params *params, const struct job *job,
                         const struct scan *scan, const struct resolved_params *resolved,
                         const struct shifts *shifts, struct error *error);

/* Accepts zeroed parameters. */
void recon_params_destroy(struct recon_params *params);

static inline size_t recon_params_get_slice_bytes(const struct recon_params *params)
{
    return volume_grid_get_slice_voxels(&params->geometry.grid) *
           voxel_type_get_bytes(params->job->output.dtype);
}
