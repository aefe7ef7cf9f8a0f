#pragma once

#include "scan/frame_source.h"

/* Local. The flat_value for a scan without flats: the counts in the brightest columns of the probe
 * rows, or 1 if the frames hold transmission. */
bool open_beam_estimate(const struct frame_source *source, double *flat_value, struct error *error);
