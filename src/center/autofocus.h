/* Finds the centre from the whole sinogram, where the ends of a half turn are inconclusive. */
#pragma once

#include "center/focus.h"

/* Follows a maximum of sharpness near `center` from the coarsest binning to the finest. The
 * significance is 0 unless two binnings show it. */
bool autofocus_refine(const struct focus_sinogram *sinogram, double center, struct focus_peak *peak,
                      struct error *error);
