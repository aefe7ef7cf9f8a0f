/* Estimates the shifts of the projections from a band of rows in the middle of the detector. */
#pragma once

#include "base/context.h"
#include "job/job.h"
#include "scan/frame_source.h"
#include "scan/shifts.h"

/* In unbinned pixels. The arrays have an element for each projection in use, sorted by angle. */
struct shift_estimate {
    size_t count;
    size_t *projections;
    double *angles;
    struct direction_estimate {
        double *values; /* without the part that a translation of the sample or axis explains */
        double error;   /* infinite if the data do not determine this direction */
        double travel;  /* the apparent motion from the first view to the last */
        bool has_slow_drift; /* false if `values` hold only the jitter between neighbours */
    } directions[SHIFT_DIRECTIONS];
};

/* The detector rows that are read of each projection. */
struct range shift_estimate_get_rows(const struct scan *scan);

/* Local. `expected_step` widens the search between neighbouring views, in pixels. Call
 * shift_estimate_release whatever it returns. */
bool shift_estimate_compute(struct shift_estimate *estimate, const struct context *context,
                            const struct frame_source *source, const struct job *job,
                            double expected_step, struct error *error);
void shift_estimate_release(struct shift_estimate *estimate);

/* Copies each direction whose shifts are significant to `shifts`, and logs the outcome. */
void shift_estimate_apply(const struct shift_estimate *estimate, const struct context *context,
                          const struct scan *scan, struct shifts *shifts);
