/* Finds the air beside the sample, and measures the beam's intensity in it. */
#pragma once

#include "center/band_profiles.h"

enum air_result { AIR_NOT_IN_VIEW, AIR_MATCHES_FLATS, AIR_DIFFERS_FROM_FLATS };

/* For AIR_DIFFERS_FROM_FLATS, `offsets` receives the significant attenuation of the air in each
 * projection; otherwise it is unspecified. With `is_relative`, the part that is common to all
 * projections is omitted. */
bool air_measure_offsets(const struct band_profiles *profiles, bool is_relative, double *offsets,
                         enum air_result *result, struct error *error);
