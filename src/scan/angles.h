/* Angles on a circle of some period, in radians. */
#pragma once

#include "scan/scan.h"

struct indexed_angle {
    double angle;
    size_t index;
};

/* Sorts by angle, and equal angles by index. */
void angles_sort(struct indexed_angle *angles, size_t count);

/* Reduces the angles to [0, period), then sorts them. */
void angles_fold(struct indexed_angle *angles, size_t count, double period);

/* Gives each angle half the gaps to its neighbours, shared equally among coinciding angles, so
 * that the weights add up to the period. Also finds the largest gap. */
bool angles_compute_weights(const double *angles, size_t count, double period, double *weights,
                            double *max_gap, struct error *error);

/* The largest gap between the angles, folded into `period` (pi or 2 pi), if it counts as a missing
 * wedge: over 10 degrees and over three typical steps. Otherwise 0. All in radians. */
bool scan_find_missing_wedge(const struct scan *scan, double period, double *wedge,
                             struct error *error);

/* The largest of `count` finite angles minus the smallest, in their unit. */
double angles_get_span(const double *angles, size_t count);

struct angle_summary {
    double first, last, span, step; /* degrees; the step is the median */
};

/* `count` is at least 1. */
bool angles_summarize(const double *angles, size_t count, struct angle_summary *summary,
                      struct error *error);
