#include "input/format/number_list.h"

#include "base/memory.h"
#include "base/text.h"
#include "input/format/table.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

constexpr size_t MAX_COLUMN_COUNT = 256;
constexpr size_t NAME_SIZE = 4096;
constexpr size_t ALL_COLUMNS = SIZE_MAX;

struct list_reader {
    struct table table;
    const struct list_query *query;
    struct number_list *list;
};

/* `next_text` follows the cell, and may be its unit. */
static bool append_value(struct list_reader *reader, const struct table_line *row,
                         const struct table_cell *cell, const char *next_text, struct error *error)
{
    const struct list_query *query = reader->query;
    struct number_list *list = reader->list;
    const char *path = reader->table.path, *unit = cell->text + cell->unit_offset;
    if (!cell->is_number || (*unit && !query->is_unit))
        return fail(error, STATUS_INVALID, "%s:%zu: '%.80s' is not a number", path, row->number,
                    cell->text);
    if (fabs(cell->value) > query->max_magnitude)
        return fail(error, STATUS_INVALID, "%s:%zu: %.80s is out of range: the limit is %s", path,
                    row->number, cell->text, format_number(query->max_magnitude).text);
    if (!*unit && query->is_unit && query->is_unit(next_text))
        unit = next_text;
    if (list->count == 0)
        text_format(list->unit, sizeof list->unit, "%s", unit);
    if (strcmp(unit, list->unit) != 0)
        return fail(error, STATUS_INVALID,
                    "%s:%zu: '%.80s' has the unit '%s', but the values before it have '%s'", path,
                    row->number, cell->text, unit, list->unit);
    double *values = array_grow(list->values, list->count, sizeof *values, error);
    if (!values)
        return false;
    list->values = values;
    values[list->count++] = cell->value;
    return true;
}

/* The text after "NAME:" or "NAME=", or nullptr. */
static const char *find_labelled_value(const char *row, const char *names)
{
    for (const char *colon = strpbrk(row, ":="); colon; colon = strpbrk(colon + 1, ":=")) {
        const char *start = colon;
        while (start > row && start[-1] == ' ')
            start--;
        while (start > row && isalpha((unsigned char)start[-1]))
            start--;
        char label[TABLE_CELL_SIZE];
        text_format(label, sizeof label, "%.*s", (int)(colon - start), start);
        if (column_name_has_word(label, names))
            return colon + 1;
    }
    return nullptr;
}

/* Lines without the label are the log's header and its other messages. */
static bool read_labelled_values(struct list_reader *reader, struct error *error)
{
    const struct table *table = &reader->table;
    const char *names = reader->query->names;
    for (const struct table_line *row = table->header; row < table->rows + table->row_count;
         row++) {
        const char *cursor = find_labelled_value(row->text, names);
        struct table_cell field = {}, cell = {}, next_cell = {};
        if (!cursor || row->text[strspn(row->text, " \t")] == '#')
            continue;
        if (find_labelled_value(cursor, names))
            return fail(error, STATUS_INVALID,
                        "%s:%zu is ambiguous: it has several values labelled %.*s or the like; "
                        "keep only one",
                        table->path, row->number, (int)strcspn(names, " "), names);
        table_read_cell(&cursor, table->delimiter, &field);
        if (table->delimiter != ' ')
            cursor = field.text;
        else
            cursor = find_labelled_value(row->text, names);
        if (table_read_cell(&cursor, ' ', &cell))
            table_read_cell(&cursor, ' ', &next_cell);
        if (!append_value(reader, row, &cell, next_cell.text, error))
            return false;
    }
    return true;
}

static bool read_column(struct list_reader *reader, size_t column, struct error *error)
{
    const struct table *table = &reader->table;
    for (const struct table_line *row = table->rows; row < table->rows + table->row_count; row++) {
        struct table_cell cell;
        if (column == ALL_COLUMNS) {
            for (const char *cursor = row->text; table_read_cell(&cursor, table->delimiter, &cell);)
                if (*cell.text && !append_value(reader, row, &cell, "", error))
                    return false;
            continue;
        }
        size_t cell_count = 0;
        for (const char *cursor = row->text; table_read_cell(&cursor, table->delimiter, &cell);)
            cell_count++;
        /* Only other delimiters mark an empty cell, and only they can be omitted at the end. */
        if (cell_count > table->column_count ||
            (table->delimiter == ' ' && cell_count < table->column_count))
            return fail(error, STATUS_INVALID, "%s:%zu has %zu columns, but other rows have %zu",
                        table->path, row->number, cell_count, table->column_count);
        cell = table_get_cell(table, row->text, column);
        const struct table_cell next_cell = table_get_cell(table, row->text, column + 1);
        if (!append_value(reader, row, &cell, next_cell.text, error))
            return false;
    }
    return true;
}

/* The columns that meet one criterion. */
struct column_set {
    size_t count, first, last;
};

static void add_column(struct column_set *set, size_t column)
{
    set->first = set->count++ == 0 ? column : set->first;
    set->last = column;
}

struct column_summary {
    struct column_set numeric, by_name, by_unit;
    bool has_header; /* other than comments */
    char description[1024];
};

static bool summarize_columns(const struct list_reader *reader, struct column_summary *summary,
                              struct error *error)
{
    const struct table *table = &reader->table;
    for (size_t column = 0; column < table->column_count; column++) {
        const struct table_cell cell = table_get_cell(table, table->sample_row, column);
        char name[NAME_SIZE], unit[TABLE_CELL_SIZE];
        if (!cell.is_number)
            continue;
        table_get_column_name(table, column, name, sizeof name);
        column_name_get_unit(name, reader->query, unit, sizeof unit);
        const char *newline = strrchr(name, '\n'), *last_name = newline ? newline + 1 : name;
        bool is_ascending;
        add_column(&summary->numeric, column);
        if (column_name_has_word(name, reader->query->names))
            add_column(&summary->by_name, column);
        else if (*unit)
            add_column(&summary->by_unit, column);
        else if (column_name_has_word(name, "frame index projection image counter number") &&
                 table_is_index_column(table, column, &is_ascending) && !is_ascending)
            return fail(error, STATUS_INVALID,
                        "%s: the rows are not in the order of column %zu (%s); sort them by it",
                        table->path, column + 1, last_name);
        summary->has_header |= *last_name && *last_name != '#';
        text_append(summary->description, sizeof summary->description, "%s%zu (%.40s)",
                    *summary->description ? ", " : "", column + 1,
                    *last_name ? last_name : cell.text);
    }
    return true;
}

/* Of two columns without names, whether the first can only be the row index. */
static bool has_leading_index(const struct list_reader *reader, struct column_set numeric)
{
    const struct table *table = &reader->table;
    const bool resembles_degrees = reader->query->may_be_evenly_spaced && table->row_count >= 180 &&
                                   table->row_count <= 361 && table->row_count % 180 <= 1;
    return numeric.count == 2 && table_is_ascending_index(table, numeric.first) &&
           (!resembles_degrees || table_is_ascending_index(table, numeric.last));
}

static bool select_column(const struct list_reader *reader, size_t *column, struct error *error)
{
    const struct table *table = &reader->table;
    const char *names = reader->query->names;
    const bool has_too_few_rows = table->row_count < reader->query->min_count;
    struct column_summary summary = {};
    *column = ALL_COLUMNS;
    if (table->column_count == 1 || table->row_count == 1 ||
        (table->column_count > MAX_COLUMN_COUNT && has_too_few_rows))
        return true;
    if (table->column_count > MAX_COLUMN_COUNT)
        return fail(error, STATUS_INVALID, "%s has %zu columns; the limit is %zu", table->path,
                    table->column_count, MAX_COLUMN_COUNT);
    if (!summarize_columns(reader, &summary, error))
        return false;
    if (reader->query->column_number > 0) {
        *column = reader->query->column_number - 1;
        return true;
    }
    if (summary.numeric.count == 0 ||
        (has_too_few_rows && !summary.has_header && summary.numeric.count == table->column_count &&
         !table_is_ascending_index(table, 0)))
        return true;
    const struct column_set candidates = summary.by_name.count > 0   ? summary.by_name
                                         : summary.by_unit.count > 0 ? summary.by_unit
                                                                     : summary.numeric;
    *column = candidates.last;
    if (candidates.count == 1 || (summary.by_name.count + summary.by_unit.count == 0 &&
                                  !summary.has_header && has_leading_index(reader, candidates)))
        return true;
    return fail(error, STATUS_INVALID,
                "%s is ambiguous: it has numbers in the columns %s, and %s named %.*s or the like; "
                "give one column that name in a header line, or remove the others",
                table->path, summary.description,
                summary.by_name.count > 0 ? "several are" : "none is", (int)strcspn(names, " "),
                names);
}

/* The unit is with the values, else in the column's name, else in the header as a whole. */
static bool apply_header(struct list_reader *reader, size_t column, struct error *error)
{
    const struct table *table = &reader->table;
    const struct list_query *query = reader->query;
    char name[NAME_SIZE] = "", header[NAME_SIZE] = "", *unit = reader->list->unit;
    if (column != ALL_COLUMNS || table->column_count == 1)
        table_get_column_name(table, column == ALL_COLUMNS ? 0 : column, name, sizeof name);
    if (query->rejected_names && column_name_has_word(name, query->rejected_names) &&
        (column != ALL_COLUMNS || *name != '#'))
        return fail(error, STATUS_INVALID, "%s: the column '%.80s' is not supported", table->path,
                    name);
    for (size_t i = 0; i < table->header_count; i++)
        if (column == ALL_COLUMNS || !*name ||
            column_name_has_word(table->header[i].text, "unit units"))
            text_append(header, sizeof header, "%s\n", table->header[i].text);
    if (!*unit && column != ALL_COLUMNS)
        column_name_get_unit(name, query, unit, sizeof reader->list->unit);
    if (!*unit)
        column_name_get_unit(header, query, unit, sizeof reader->list->unit);
    return true;
}

bool number_list_load(const char *path, const struct list_query *query, struct number_list *list,
                      struct error *error)
{
    struct list_reader reader = {.query = query, .list = list};
    size_t column;
    *list = (struct number_list){};
    const bool ok =
        table_load(&reader.table, path, query->may_be_evenly_spaced, error) &&
        (find_labelled_value(reader.table.sample_row, query->names)
             ? read_labelled_values(&reader, error)
             : select_column(&reader, &column, error) && read_column(&reader, column, error) &&
                   apply_header(&reader, column, error));
    table_release(&reader.table);
    if (!ok) {
        free(list->values);
        *list = (struct number_list){};
    }
    return ok;
}
