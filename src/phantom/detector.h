/* Converts attenuation to counts, with a beam profile, per-pixel gain, noise and defects. */
#pragma once

#include "phantom/phantom.h"
#include "scan/scan.h"

struct detector;

/* For free(). The phantom must outlive it. */
struct detector *detector_create(const struct phantom *phantom, struct error *error);

/* One row of one frame. `attenuation` is read for projections only. */
void detector_expose(const struct detector *detector, enum stack_kind stack, size_t frame,
                     size_t row, const float *attenuation, uint16_t *counts);
