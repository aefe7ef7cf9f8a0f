/* Compares the declared range of angles with the rotation that the projections show. Local. */
#pragma once

#include "center/search.h"

/* Fails with STATUS_INVALID if projections that are declared half a turn apart are not mirror
 * images, and the data fit another range. Only evenly spaced angles are checked. */
bool range_check_run(const struct center_search *search, struct error *error);
