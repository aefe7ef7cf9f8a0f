/* Least-squares fits to a series of one value for each view. */
#pragma once

#include "base/error.h"

#include <stddef.h>

constexpr size_t SERIES_MAX_LAG = 3;

/* The series of mean 0 whose differences best fit the measured ones, with outliers down-weighted.
 * differences[i * SERIES_MAX_LAG + lag - 1] measures values[i + lag] - values[i]. */
bool series_integrate(const double *differences, size_t count, double *values, struct error *error);

/* Removes white noise in place. Generalised cross-validation selects the bandwidth. */
bool series_smooth(double *values, size_t count, struct error *error);

/* Subtracts the least-squares fit of a constant and, unless `angles` is nullptr, of their cosine
 * and sine. */
void series_subtract_fit(double *values, const double *angles, size_t count);

double series_get_rms(const double *values, size_t count);
