/* The units of angles, and the lists whose unit cannot be assumed. */
#pragma once

#include "job/job.h"

/* ANGLE_UNIT_UNSET if `label` is not a known unit. */
enum angle_unit angle_unit_parse(const char *label);

/* The size of one `unit` in radians. */
double angle_unit_get_radians(enum angle_unit unit);

/* Sets `unit` from `label`, or to degrees if that is empty. Rejects an unknown label, and finite
 * `angles` that suggest another unit. The message is a predicate, such as "are ambiguous: ...". */
bool angle_unit_resolve(const char *label, const double *angles, size_t count, double span,
                        enum angle_unit *unit, struct error *error);
