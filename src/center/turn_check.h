/* Compares the turns of a scan that has several. Local. */
#pragma once

#include "center/search.h"

/* Fails with STATUS_INVALID if the first and the last projections at equal angles differ by more
 * than noise, drift and the beam's level explain. */
bool turn_check_run(const struct center_search *search, struct error *error);
