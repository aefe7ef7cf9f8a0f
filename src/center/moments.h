/* Estimates the angle that a scan covers from the moments of its projections. The n-th central
 * moment of a whole sample's projection is a sum of the angle's harmonics n, n - 2, and so on (the
 * Helgason-Ludwig conditions), whatever the centre and the horizontal drift. */
#pragma once

#include "center/profiles.h"

constexpr int MAX_PROFILES = 192;

/* For at most MAX_PROFILES profiles at even steps. The span in radians, below `max_span`, that fits
 * their moments far better than `declared_span`. 0 if there is none, or the mass is not constant.
 */
double moments_find_span(const struct profile *profiles, size_t count, double declared_span,
                         double max_span);
