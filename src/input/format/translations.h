/* The sample's translations that a file records for each frame. */
#pragma once

#include "input/format/scan_parser.h"

/* Fills the scan's translations from the datasets of parser->layout. One counts as absent unless it
 * has a unit of length and a finite value for each frame or each projection. */
void translations_read(struct scan_parser *parser);
