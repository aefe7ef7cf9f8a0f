/* Checks the translations that a scan's file records against its projections. Local. */
#pragma once

#include "center/shift_estimate.h"

/* Whether a translation varies enough to matter. Reads no frames. */
bool recorded_shifts_are_significant(const struct scan *scan, const struct job *job);

/* Copies each direction that the data confirm to `shifts`, with the sign that they show. Refuses a
 * helical scan, and translations that are real but of another scale. */
bool recorded_shifts_apply(const struct context *context, const struct frame_source *source,
                           const struct job *job, struct shifts *shifts, struct error *error);
