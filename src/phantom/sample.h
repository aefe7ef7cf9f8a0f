/* The simulated sample: ellipsoids without any symmetry. */
#pragma once

#include "phantom/phantom.h"

double sample_get_angle_degrees(const struct phantom *phantom, size_t projection);

/* The exact line integrals through the centre of each pixel of one detector row. */
void sample_project(const struct phantom *phantom, size_t projection, size_t row,
                    float *attenuation);
