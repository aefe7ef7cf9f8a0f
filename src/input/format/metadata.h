/* Optional numbers from a file. Invalid values count as absent. */
#pragma once

#include "input/format/scan_parser.h"

/* All functions add a file that they read through an external link to the scan's identity. */

/* The median of a dataset's finite values, or the number that a string holds; otherwise NAN. */
double metadata_get_number(const struct scan_parser *parser, const char *group, const char *name);

/* The first string of a dataset; empty if there is none. */
struct h5_text metadata_get_text(const struct scan_parser *parser, const char *group,
                                 const char *name);

/* Whether the dataset is a positive number, "true" or "yes". */
bool metadata_get_flag(const struct scan_parser *parser, const char *group, const char *name);

/* Set a quantity that is still unknown. `default_unit` is the unit that the format defines for
 * unlabelled values, or nullptr. */
void metadata_read_length(const struct scan_parser *parser, const char *group, const char *name,
                          const char *default_unit, const char *result_unit,
                          struct quantity *length);
/* In millimetres. The sign, which gives the direction along the beam, is dropped. */
void metadata_read_signed_distance(const struct scan_parser *parser, const char *group,
                                   const char *name, const char *default_unit,
                                   struct quantity *distance);
void metadata_read_energy(const struct scan_parser *parser, const char *group, const char *name,
                          const char *default_unit, struct quantity *energy);

/* The size of a unit of length in micrometres; NAN if `name` is none. */
double metadata_get_length_unit(const char *name);
