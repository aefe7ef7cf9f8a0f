/* The beam monitor or ring current that a file records for each frame. */
#pragma once

#include "input/format/scan_parser.h"

/* Sets `monitor` of the frames listed so far, whose `time` must be their index in the dataset of
 * the projections. A dataset counts as absent unless it has one value for each frame, and those of
 * the projections are positive and finite, and not all values are equal. */
void monitor_read_values(struct scan_parser *parser);
