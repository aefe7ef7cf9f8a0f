#include "driver/normalization.h"

#include "center/beam_levels.h"

#include <math.h>
#include <stdlib.h>

static void log_levels(const struct context *context, const struct scan *scan)
{
    double minimum = INFINITY, maximum = 0;
    for (size_t i = 0; i < scan_get_projection_count(scan); i++) {
        minimum = fmin(minimum, scan_get_beam_level(scan, i));
        maximum = fmax(maximum, scan_get_beam_level(scan, i));
    }
    log_info(context, "Normalised by %s: the beam had %.4g to %.4g times the flats' intensity.",
             scan_get_beam_reference_name(scan), minimum, maximum);
}

static bool estimate_levels(struct normalization *normalization, const struct context *context,
                            const struct normalization_request *request, struct error *error)
{
    const struct comm *comm = context->comm;
    struct scan *scan = &normalization->scan;
    const struct job *job = request->job;
    struct band_profiles profiles = {};
    normalization->levels = allocate_array(scan->file_projection_count, sizeof(double), error);
    bool ok = normalization->levels &&
              band_profiles_create(&profiles, scan, job->input.signal, error) &&
              band_profiles_measure(&profiles, context->pool, request->local_source,
                                    request->local_frames, error);
    ok = comm_sync_error(comm, ok, error);
    if (ok) {
        comm_allreduce_or(comm, profiles.means[0], profiles.value_count * sizeof(float));
        ok = !comm_is_root(comm) || beam_levels_estimate(&profiles, job, normalization->levels,
                                                         &scan->beam_references, error);
        ok = comm_sync_error(comm, ok || fail_with_context(error, "%s", job->input.file), error);
    }
    band_profiles_release(&profiles);
    return ok;
}

bool normalization_create(struct normalization *normalization, const struct context *context,
                          const struct normalization_request *request, struct error *error)
{
    const struct frame_source *source = request->source;
    const struct job *job = request->job;
    struct scan *scan = &normalization->scan;
    *normalization = (struct normalization){.source = *source, .scan = *source->scan};
    normalization->source.scan = scan;
    if (request->is_disabled || job->preprocess.normalize == NORMALIZE_NONE ||
        job->input.signal == SIGNAL_ATTENUATION)
        return true;
    if (!estimate_levels(normalization, context, request, error))
        return false;
    comm_broadcast(context->comm, &scan->beam_references, sizeof scan->beam_references);
    if (scan->beam_references) {
        comm_broadcast(context->comm, normalization->levels,
                       scan->file_projection_count * sizeof(double));
        scan->beam_levels = normalization->levels;
        log_levels(context, scan);
    }
    return true;
}

void normalization_release(struct normalization *normalization)
{
    free(normalization->levels);
}
