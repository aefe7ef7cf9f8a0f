#pragma once

#include "scan/shifts.h"

/* Reads the text file of geometry.shifts. Release `shifts` whatever it returns. */
bool shifts_load(const char *path, const struct scan *scan, struct shifts *shifts,
                 struct error *error);
