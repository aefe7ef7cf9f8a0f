/* Detects the input's format and runs its parser. Local. */
#pragma once

#include "input/scan_reader.h"

/* Fills a zeroed `scan_reader` as far as the input allows, recording each problem. False only if
 * there is nothing to describe. Release it in either case. */
bool scan_reader_parse(struct scan_reader *scan_reader, const struct context *context,
                       const struct job *job, struct error *error);

/* Like scan_reader_parse, but fails if there is any problem. */
bool scan_reader_open(struct scan_reader *scan_reader, const struct context *context,
                      const struct job *job, struct error *error);
