/* The position of a sample that stays within the detector's width, from what rotation preserves.
 * It is noisier than registration, but free of apparent motion. Views are sorted by angle. */
#pragma once

#include "center/search.h"

/* In the views' pixels. */
struct absolute_positions {
    double *values; /* the caller's array, for each view */
    double bias;    /* that the invariant's slow variation allows; infinite if it does not hold */
};

/* The centre of mass of each view: the horizontal shift plus a sinusoid. */
bool measure_centers_of_mass(const struct image_stack *views, struct absolute_positions *positions,
                             struct error *error);

/* Matches the mass of each line with its mean over the views, starting from the vertical shifts
 * `initial`. */
bool match_mass_profiles(const struct image_stack *views, const double *initial,
                         struct absolute_positions *positions, struct error *error);
