/* Coarse attenuation profiles of projections, and their comparison. The consistency checks use
 * them. */
#pragma once

#include "center/search.h"

constexpr int PROFILE_LENGTH = 128;
constexpr int MIN_PROFILED_COLUMNS = 32;

/* Spans the detector's width. */
struct profile {
    float values[PROFILE_LENGTH];
};

/* The smoothed mean of the probe rows of each projection, listed in ascending order. For free(). */
struct profile *profiles_read(const struct center_search *search, const size_t *projections,
                              size_t count, struct error *error);

struct profile profile_differentiate(const struct profile *profile);
struct profile profile_mirror(const struct profile *profile);

/* The mean squared difference of two profiles, and the sum of their variances, each about its mean
 * so that the beam's level has no effect. */
struct profile_difference {
    double residual, variance;
};

/* 0 for equal profiles, and about 1 for unrelated or constant ones. */
double profile_difference_get_mismatch(struct profile_difference difference);

/* Compares left[i] with right[i] for all `count` pairs, at the common shift of at most `max_shift`
 * elements that has the least mismatch. */
struct profile_difference profiles_compare(const struct profile *left, const struct profile *right,
                                           size_t count, int max_shift);
