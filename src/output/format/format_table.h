/* The list of output formats. */
#pragma once

#include "output/format/output_format.h"

/* Ends with nullptr. */
extern const struct output_format *const OUTPUT_FORMATS[];

/* Valid options select exactly one. */
const struct output_format *output_format_select(const struct job_output *options);

/* nullptr for an unknown name. */
const struct output_format *output_format_find(const char *name);

/* Whether any format writes a file of this name in its directory. */
bool output_format_is_known_file(const char *name);
