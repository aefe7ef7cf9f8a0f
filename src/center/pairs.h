/* Pairs of images that mirror each other about the axis, and the search for that axis. */
#pragma once

#include "center/seams.h"

struct image_pairs {
    struct thread_pool *pool;
    struct image_stack images; /* 2 j and 2 j + 1 are pair j */
    double middle_row;         /* of the detector */
    size_t margin;             /* columns at either edge that geometry.shifts leaves unknown */
    double common_shift;       /* the part of those shifts that is still in the images */
    const struct image_pairs *static_component; /* their mean, after pairs_split_mean */
    double cutoff;                              /* the highest spatial frequency that they hold */
};

/* One pair for each seam, with the projections' shifts undone. */
bool pairs_create(struct image_pairs *pairs, const struct center_search *search,
                  const struct seam_list *seams, const struct image_stack *views,
                  const float *gains, double radius, struct error *error);

/* Moves the mean of the pairs out of them, into one pair of its own. */
bool pairs_split_mean(struct image_pairs *pairs, struct image_pairs *mean, struct error *error);

/* Reads one pair along a line at right angles to an axis of this slope, which crosses the
 * detector's middle column at `line`. Gives the first image as real, the second as imaginary. */
void pairs_read(const struct image_pairs *pairs, size_t pair, size_t line, double slope,
                struct range columns, float _Complex *destination);

/* The axis is at column center + slope * (row - middle row). */
struct axis_line {
    double center, slope;
};

constexpr int MAX_CANDIDATES = 8;

/* The most likely centres on the whole detector, to half a pixel; the best first. */
struct center_candidates {
    double centers[MAX_CANDIDATES];
    size_t count;
    double runner_up_ratio; /* the second's evidence relative to the first's */
};

bool match_centers(const struct image_pairs *pairs, double slope,
                   struct center_candidates *candidates, struct error *error);

/* The most likely axis with a tilt of up to 5 degrees. */
bool match_axis(const struct image_pairs *pairs, struct axis_line *axis, struct error *error);

struct axis_fit {
    struct axis_line axis;
    double row;                 /* the centroid of the evidence, relative to the middle row */
    double error;               /* of the axis's column there */
    struct estimate free_slope; /* the best-fitting slope, even if the slope was fixed */
    double significance;        /* of the symmetry away from the axis, in standard deviations */
};

/* Refines an axis that is accurate to about a pixel. */
bool fit_axis(const struct image_pairs *pairs, struct axis_line start, bool is_slope_free,
              struct axis_fit *fit, struct error *error);

/* The asymmetry of a pair's low frequencies about `axis`: 0 for exact mirror images, and 1 for a
 * difference as large as the contrast across the detector. */
double pairs_compute_mismatch(const struct image_pairs *pair, struct axis_line axis);
