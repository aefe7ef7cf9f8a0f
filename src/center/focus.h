/* Measures the sharpness of one slice at several centres. */
#pragma once

#include "center/search.h"

/* The mean of some detector rows, with its stripes removed. */
struct focus_sinogram {
    const struct center_search *search;
    size_t *projections; /* of each view */
    struct image_stack views;
};

/* Reads at most `max_count` projections. Call focus_sinogram_destroy whatever it returns. */
bool focus_sinogram_read(struct focus_sinogram *sinogram, const struct center_search *search,
                         struct range rows, size_t max_count, struct error *error);
void focus_sinogram_destroy(struct focus_sinogram *sinogram);

/* Eight centres, `step` apart around `center`. The tiles are spread out to `radius` from the axis,
 * and scored out to `scored_radius`. Lengths are in unbinned pixels. */
struct focus_request {
    double center, step, radius, scored_radius;
    size_t binning;
};

struct focus_peak {
    struct estimate center;
    double significance; /* of its height above both sides, in standard deviations */
};

/* An error is infinite if the centres enclose no maximum. */
struct focus_result {
    struct estimate sharpest; /* fitted to all eight, for a step of half a binned pixel */
    struct focus_peak peak;   /* among the middle four, for a step of one binned pixel */
};

bool focus_measure(const struct focus_sinogram *sinogram, struct focus_request request,
                   struct focus_result *result, struct error *error);
