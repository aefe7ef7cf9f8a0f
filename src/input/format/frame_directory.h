/* A scan in TIFF, FITS or EDF files: one file, or a directory in which the names distinguish
 * projections, flats and darks. */
#pragma once

#include "input/format/input_format.h"

extern const struct input_format FRAME_FILES_FORMAT;
