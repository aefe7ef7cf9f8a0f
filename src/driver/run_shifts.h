/* Decides the shifts that depend on the data. Collective. */
#pragma once

#include "driver/run.h"

/* After run_open_output, if there is an output, and before any rows or parameters are derived.
 * Takes them from the partial output, or else estimates them. */
bool run_resolve_shifts(struct run *run, struct error *error);
