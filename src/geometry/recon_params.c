#include "geometry/recon_params.h"

static bool check_optics(const struct job *job, const struct optics *optics, struct error *error)
{
    const char *missing = optics->pixel_size.value <= 0 ? "geometry.pixel_size (micrometres)"
                          : optics->energy.value <= 0   ? "preprocess.phase.energy (keV)"
                          : optics->distance.value <= 0 ? "preprocess.phase.distance (millimetres)"
                                                        : nullptr;
    return job->preprocess.phase.method == PHASE_NONE || !missing ||
           fail(error, STATUS_INVALID, "phase retrieval needs %s, which the scan does not give",
                missing);
}

bool recon_params_check(const struct job *job, const struct scan *scan, struct error *error)
{
    const struct optics optics = optics_resolve(scan, job);
    struct range slices;
    return geometry_select_slices(job, scan, &slices, error) && check_optics(job, &optics, error);
}

bool recon_params_create(struct recon_params *params, const struct job *job,
                         const struct scan *scan, const struct resolved_params *resolved,
                         const struct shifts *shifts, struct error *error)
{
    *params = (struct recon_params){
        .job = job, .scan = scan, .optics = optics_resolve(scan, job), .resolved = *resolved};
    const struct rotation_axis axis = {resolved->center, resolved->tilt};
    return check_optics(job, &params->optics, error) &&
           geometry_create(&params->geometry, job, scan, axis, shifts, error);
}

void recon_params_destroy(struct recon_params *params)
{
    geometry_destroy(&params->geometry);
}
