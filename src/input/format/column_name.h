/* The words and the unit in a column's name, such as RotationAngle, angle_deg or "Theta [mrad]". */
#pragma once

#include <stddef.h>

/* The word lists are in lower case and separated by blanks. */
struct list_query {
    const char *names;          /* words that mark the column; messages suggest the first */
    const char *rejected_names; /* words that mark a quantity which must not be mistaken for it */
    bool (*is_unit)(const char *word); /* nullptr if the quantity has no unit */
    bool may_be_evenly_spaced;         /* and so may resemble a column of indices */
    size_t min_count; /* a file with fewer rows is a list with several values on a line */
    double max_magnitude;
    size_t column_number; /* in a table, from 1; 0 selects the column by `names` */
};

/* Whether `name` has one of `words`, which are in lower case and separated by blanks. */
bool column_name_has_word(const char *name, const char *words);

/* Sets `unit` to the units in `name`, joined by "and" if they differ. Outside comments, that
 * includes an unknown one in brackets after the quantity's name. */
void column_name_get_unit(const char *name, const struct list_query *query, char *unit,
                          size_t size);
