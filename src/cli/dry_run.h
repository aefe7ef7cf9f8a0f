#pragma once

#include "driver/driver.h"
#include "job/job.h"

/* Collective. Prints the resolved job and its plan as YAML on standard output. */
bool dry_run_print(struct driver *driver, const struct job *job, struct error *error);
