/* Finds sudden horizontal displacements between consecutive projections. */
#pragma once

#include "center/focus.h"

/* Sets `*shifts` to each view's offset from the median position, in pixels, for free(); or to
 * nullptr if the sinogram is continuous. */
bool displacement_measure(const struct focus_sinogram *sinogram, double **shifts,
                          struct error *error);
