#include "input/format/shifts.h"

#include "input/format/number_list.h"
#include "input/format/table.h"

#include <stdlib.h>
#include <string.h>

#define PIXEL_UNITS "px pix pixel pixels"
#define HORIZONTAL_NAMES "shift shifts offset offsets x dx horizontal"
#define VERTICAL_NAMES "y dy z dz vertical"

constexpr size_t NO_COLUMN = SIZE_MAX;

static bool is_length_unit(const char *word)
{
    return column_name_has_word(word, PIXEL_UNITS
                                " nm um µm μm mm micron microns micrometres micrometers");
}

/* In a table without a header: two columns of numbers, apart from a leading row index. */
static void find_unnamed_columns(const struct table *table, size_t columns[SHIFT_DIRECTIONS])
{
    if (table->column_count < 2)
        return;
    const size_t first = table_is_ascending_index(table, 0);
    if (table->column_count == first + 2 &&
        table_get_cell(table, table->sample_row, first).is_number &&
        table_get_cell(table, table->sample_row, first + 1).is_number) {
        columns[SHIFT_HORIZONTAL] = first;
        columns[SHIFT_VERTICAL] = first + 1;
    }
}

/* A table with fewer rows than `row_count` is a list with several values on a line. */
static bool find_columns(const struct table *table, size_t row_count,
                         size_t columns[SHIFT_DIRECTIONS], struct error *error)
{
    bool has_names = false;
    for (size_t column = 0; table->row_count >= row_count && column < table->column_count;
         column++) {
        char name[1024];
        table_get_column_name(table, column, name, sizeof name);
        const bool is_vertical = column_name_has_word(name, VERTICAL_NAMES);
        const bool is_comment = *name == '#';
        has_names |= *name && !is_comment;
        if ((!is_vertical && !column_name_has_word(name, HORIZONTAL_NAMES)) ||
            (is_comment && table->column_count == 1) ||
            !table_get_cell(table, table->sample_row, column).is_number)
            continue;
        has_names = true;
        const enum shift_direction direction = is_vertical ? SHIFT_VERTICAL : SHIFT_HORIZONTAL;
        if (columns[direction] != NO_COLUMN)
            return fail(error, STATUS_INVALID,
                        "%s is ambiguous: columns %zu and %zu are both named as %s shifts; name "
                        "the horizontal one dx and the vertical one dy, and remove the others",
                        table->path, columns[direction] + 1, column + 1,
                        shift_direction_get_name(direction));
        columns[direction] = column;
    }
    if (!has_names && table->row_count >= row_count)
        find_unnamed_columns(table, columns);
    return true;
}

/* With NO_COLUMN, the file has only one direction, in any form that number_list_load reads. */
static bool load_direction(const char *path, const struct scan *scan, size_t column,
                           enum shift_direction direction, struct shifts *shifts,
                           struct error *error)
{
    /* Outside a table, a vertical name counts as a match, so that it is rejected, not ignored. */
    const struct list_query query = {
        .names = HORIZONTAL_NAMES " " VERTICAL_NAMES,
        .rejected_names = column == NO_COLUMN ? VERTICAL_NAMES : nullptr,
        .column_number = column == NO_COLUMN ? 0 : column + 1,
        .is_unit = is_length_unit,
        .min_count = shifts->count,
        .max_magnitude =
            (double)(direction == SHIFT_HORIZONTAL ? scan->column_count : scan->row_count)};
    struct number_list list;
    if (!number_list_load(path, &query, &list, error))
        return false;
    bool ok = true;
    if (*list.unit && (!column_name_has_word(list.unit, PIXEL_UNITS) || strchr(list.unit, ' ')))
        ok = fail(error, STATUS_INVALID, "%s has the unit '%s'; convert the offsets to pixels",
                  path, list.unit);
    else if (list.count != shifts->count)
        ok = fail(error, STATUS_INVALID, "%s holds %zu offsets, but the scan has %zu projections",
                  path, list.count, shifts->count);
    else
        memcpy(shifts->values[direction], list.values, list.count * sizeof *list.values);
    free(list.values);
    return ok;
}

bool shifts_load(const char *path, const struct scan *scan, struct shifts *shifts,
                 struct error *error)
{
    size_t columns[SHIFT_DIRECTIONS] = {NO_COLUMN, NO_COLUMN};
    struct table table = {};
    bool ok = shifts_allocate(shifts, scan->file_projection_count, error) &&
              table_load(&table, path, false, error) &&
              find_columns(&table, shifts->count, columns, error);
    table_release(&table);
    if (columns[SHIFT_VERTICAL] == NO_COLUMN)
        return ok && load_direction(path, scan, NO_COLUMN, SHIFT_HORIZONTAL, shifts, error);
    for (enum shift_direction direction = 0; direction < SHIFT_DIRECTIONS; direction++)
        ok = ok && (columns[direction] == NO_COLUMN ||
                    load_direction(path, scan, columns[direction], direction, shifts, error));
    return ok;
}
