/* The parameters of a test scan of analytic ellipsoids. */
#pragma once

#include "base/sizes.h"

struct phantom {
    size_t column_count, row_count, angle_count;
    double center, tilt; /* as in the job's geometry */
    double angle_range;  /* degrees; the last projection is one step short of it */
    double scale;        /* 1 nearly fills the detector's width */

    /* Only recorded, and not if 0: micrometres, keV and millimetres. */
    double pixel_size, energy, distance;

    double noise; /* standard deviation of the open beam, as a fraction of it */
    size_t seed;
    double stripe_fraction;     /* of the columns */
    double dead_pixel_fraction; /* of the detector's pixels */
    double zinger_fraction;     /* of each projection's pixels */
};
