/* A view half a turn later is the first one's mirror image. A seam is an angle at which the scan
 * adjoins its own mirror image: a half turn has one, at its ends, and a full turn has many. */
#pragma once

#include "center/search.h"

constexpr int SEAM_MAX_VIEWS = 24;

/* The views nearest to an angle, and those nearest to its opposite. */
struct seam {
    size_t view_count; /* on each side */
    size_t image_indices[2][SEAM_MAX_VIEWS];
    double angles[2][SEAM_MAX_VIEWS]; /* from the seam; the second side minus half a turn */
};

struct seam_list {
    struct seam *items;
    size_t count;
    size_t *projections; /* to read, ascending: image i is projections[i] */
    size_t projection_count;
    size_t *reference_views; /* images spread over all angles */
    size_t reference_view_count;
};

/* Selects at most `max_count` seams, from about `view_count` views in total. */
bool seam_list_select(struct seam_list *seams, const struct scan *scan, size_t max_count,
                      size_t view_count, struct error *error);
void seam_list_destroy(struct seam_list *seams);

constexpr int TAP_KNOT_COUNT = 64;

/* Vo's sinogram metric, for the views of one seam. A point within `radius` of the axis has a
 * bounded speed, which confines a sinogram's spectrum to a double wedge. At each spatial frequency
 * these weights reject the wedge, and pass most of a discontinuity between the sides. So the two
 * sides' weighted sums are mirror images, even without any opposite views. */
struct taps {
    double weights[TAP_KNOT_COUNT][2][SEAM_MAX_VIEWS];
    double cutoff; /* radians per pixel; above it the views are too far apart */
};

void taps_design(struct taps *taps, const struct seam *seam, double radius);

/* The weight of one view at the frequencies 0, step, ... */
void taps_get_spectrum(const struct taps *taps, size_t side, size_t view, double step, size_t count,
                       float *spectrum);
