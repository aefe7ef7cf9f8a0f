/* One quantity from a text file: a plain list of numbers, a column of a table, or the values after
 * a label such as "angle:" in a log. */
#pragma once

#include "base/error.h"
#include "input/format/column_name.h"

struct number_list {
    double *values; /* for free(); nullptr after a failure */
    size_t count;
    char unit[128]; /* as written, and possibly unknown; empty if the file gives none */
};

bool number_list_load(const char *path, const struct list_query *query, struct number_list *list,
                      struct error *error);
