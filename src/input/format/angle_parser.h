/* Reads the projections' angles, and rejects incomplete or ambiguous ones. */
#pragma once

#include "input/format/scan_parser.h"

/* Fills the angles of the scan, which are allocated. */
bool parse_angles(struct scan_parser *parser, struct error *error);
