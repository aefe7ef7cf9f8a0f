#pragma once

#include "job/job.h"

/* Fills `response` with the job's filter at each index of a transform of `length`, a power of
 * two, divided by that length. */
void compute_filter_response(const struct job_reconstruction *settings, size_t length,
                             float *response);

/* sin(pi x) / (pi x) */
double sinc(double x);
