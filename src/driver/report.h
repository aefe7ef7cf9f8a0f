#pragma once

#include "driver/run.h"

/* Collective. Checks that the input did not change, finishes the output with the totals of all
 * ranks, and logs a summary. */
bool report_finish_output(const struct run *run, const struct pipeline_totals *totals,
                          struct error *error);
