/* Comparators for ascending order, for qsort and bsearch. */
#pragma once

#include <stddef.h>

int compare_floats(const void *left, const void *right);
int compare_doubles(const void *left, const void *right);
int compare_sizes(const void *left, const void *right);

/* Sorts the values. */
double compute_quantile(double *values, size_t count, double fraction);
