/* Text tables as loggers, spreadsheets and scripts write them: optional header lines, then rows of
 * cells separated by blanks, tabs, commas or semicolons. A # starts a comment. */
#pragma once

#include "base/error.h"

#include <stddef.h>

constexpr size_t TABLE_CELL_SIZE = 256;

struct table_line {
    size_t number; /* in the file, from 1 */
    char *text;    /* without its comment, unless it is a header line */
    char *comment; /* where the # was, or nullptr */
};

struct table {
    const char *path;
    char *content;
    struct table_line *header; /* owns the rows too */
    struct table_line *rows;
    size_t header_count, row_count;
    const char *sample_row; /* a typical row; empty if there is none */
    size_t column_count;    /* of sample_row */
    char delimiter;         /* ' ' means any run of blanks */
};

struct table_cell {
    char text[TABLE_CELL_SIZE]; /* trimmed, unquoted and truncated */
    bool is_number;             /* with a decimal point or comma, and an optional unit */
    double value;
    size_t unit_offset; /* in text */
};

/* `may_be_evenly_spaced` is whether 0,0 / 1,0 / 2,0 can be one column with decimal commas. The
 * table needs table_release even after a failure. */
bool table_load(struct table *table, const char *path, bool may_be_evenly_spaced,
                struct error *error);
void table_release(struct table *table);

/* Reads the cell at `*cursor` and advances the cursor. False at the end of the line. */
bool table_read_cell(const char **cursor, char delimiter, struct table_cell *cell);

/* An empty cell if the row has fewer columns. */
struct table_cell table_get_cell(const struct table *table, const char *row, size_t column);

/* The column's cells in the header lines that have one for each column, on separate lines; those
 * from comments start with #. Empty if there are none. */
void table_get_column_name(const struct table *table, size_t column, char *name, size_t size);

/* Whether the column holds consecutive integers, and whether they are in ascending order. */
bool table_is_index_column(const struct table *table, size_t column, bool *is_ascending);
bool table_is_ascending_index(const struct table *table, size_t column);
