#include "input/format/table.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t"
#define DIGITS "0123456789"
#define MINUS_SIGN "\xe2\x88\x92" /* U+2212 */
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

constexpr size_t MAX_FILE_SIZE = 64 * MEBIBYTE;
constexpr size_t MAX_HEADER_COUNT = 1000;

static void parse_number(struct table_cell *cell)
{
    char text[TABLE_CELL_SIZE], *end;
    text_format(text, sizeof text, "%s", cell->text);
    char *comma = strchr(text, ',');
    if (comma && isdigit((unsigned char)comma[1]))
        *comma = '.';
    cell->value = strtod(text, &end) + 0.0; /* no negative zero */
    const size_t length = (size_t)(end - text);
    cell->unit_offset = length + strspn(end, BLANKS);
    /* strtod also reads hexadecimal, inf and nan, and the start of 001.tif. */
    cell->is_number = length > 0 && length <= strspn(text, "+-.eE" DIGITS) &&
                      isfinite(cell->value) && !strpbrk(end, "+-.,:_" DIGITS) &&
                      (!*end || end[-1] != '.');
}

bool table_read_cell(const char **cursor, char delimiter, struct table_cell *cell)
{
    const char *start = *cursor + strspn(*cursor, delimiter == '\t' ? " " : BLANKS);
    if (!*start)
        return false;
    const char *closing_quote = *start == '"' ? strchr(start + 1, '"') : nullptr;
    const char *end = closing_quote ? closing_quote : start;
    end += strcspn(end, delimiter == ' ' ? BLANKS : (const char[]){delimiter, '\0'});
    *cursor = end + (*end != '\0');
    while (end > start && isblank((unsigned char)end[-1]))
        end--;
    if (closing_quote == end - 1)
        start++, end--;
    text_format(cell->text, sizeof cell->text, "%.*s", (int)(end - start), start);
    parse_number(cell);
    return true;
}

struct table_cell table_get_cell(const struct table *table, const char *row, size_t column)
{
    struct table_cell cell;
    for (size_t i = 0; i <= column; i++)
        if (!table_read_cell(&row, table->delimiter, &cell))
            return (struct table_cell){};
    return cell;
}

static bool is_empty(const char *text)
{
    return !text[strspn(text, BLANKS ",;\"")];
}

static bool starts_with_number(const char *text)
{
    return isdigit((unsigned char)text[strspn(text, BLANKS "+-.")]);
}

/* Stores all lines that are not empty as rows. */
static bool split_lines(struct table *table, struct error *error)
{
    char *next = table->content + strspn(table->content, BYTE_ORDER_MARK);
    for (size_t number = 1; *next; number++) {
        char *text = next, *end = text + strcspn(text, "\r\n");
        next = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
        *end = '\0';
        if (is_empty(text))
            continue;
        struct table_line *lines = array_grow(table->rows, table->row_count, sizeof *lines, error);
        if (!lines)
            return false;
        table->header = table->rows = lines;
        char *comment = strchr(text, '#');
        if (comment)
            *comment = '\0';
        lines[table->row_count++] = (struct table_line){number, text, comment};
    }
    return true;
}

/* A line from the last quarter, which is neither a header line nor a footer. */
static const char *find_sample_row(const struct table *table)
{
    size_t count = 0;
    for (size_t i = 0; i < table->row_count; i++)
        count += !is_empty(table->rows[i].text);
    for (size_t i = 0, index = 0; i < table->row_count; i++)
        if (!is_empty(table->rows[i].text) && index++ == count * 3 / 4)
            return table->rows[i].text;
    return "";
}

/* Whether the line has a comma that cannot be a decimal comma. */
static bool has_comma_delimiter(const char *text)
{
    for (const char *comma = strchr(text, ','); comma; comma = strchr(comma + 1, ',')) {
        const char *before = comma, *after = comma + 1 + strspn(comma + 1, DIGITS);
        while (before > text && isdigit((unsigned char)before[-1]))
            before--;
        if (before == comma || after == comma + 1 || *after == ',' || *after == '.' ||
            (before > text && !strchr(BLANKS "+-\"", before[-1])))
            return true;
    }
    return false;
}

/* Evidence on whether the comma in rows such as 12,5 is a decimal comma or a delimiter. */
struct comma_evidence {
    size_t pair_count;
    bool is_decimal;       /* a row such as 3, 0,05 or -0,5 */
    bool is_evenly_spaced; /* when read as decimal numbers */
    bool starts_with_index;
    const char *title; /* the last line before the rows that is not a comment */
    bool has_comma_in_header;
};

static struct comma_evidence collect_comma_evidence(const struct table *table)
{
    struct comma_evidence evidence = {.is_evenly_spaced = true, .starts_with_index = true};
    double previous = 0, step = 0;
    for (const struct table_line *row = table->rows; row < table->rows + table->row_count; row++) {
        const char *cursor = row->text, *comma = strchr(cursor, ',');
        struct table_cell cell, extra_cell;
        if (!starts_with_number(cursor)) {
            if (evidence.pair_count == 0 && !is_empty(cursor))
                evidence.title = cursor, evidence.has_comma_in_header = comma != nullptr;
            continue;
        }
        table_read_cell(&cursor, ' ', &cell);
        evidence.is_decimal |= !comma || table_read_cell(&cursor, ' ', &extra_cell) ||
                               (comma[1] == '0' && isdigit((unsigned char)comma[2])) ||
                               strncmp(cell.text, "-0,", 3) == 0;
        if (evidence.pair_count == 1)
            step = cell.value - previous;
        if (evidence.pair_count++ > 0) {
            evidence.is_evenly_spaced &= fabs(cell.value - previous - step) <= 0.02 * fabs(step);
            evidence.starts_with_index &= trunc(cell.value) == trunc(previous) + 1;
        }
        previous = cell.value;
    }
    return evidence;
}

static bool detect_delimiter(struct table *table, bool may_be_evenly_spaced, struct error *error)
{
    const char *sample = table->sample_row;
    /* Tabs among plain numbers are blanks, unless they also separate the names in a header. */
    bool needs_tabs = sample[strspn(sample, BLANKS "+-.eE" DIGITS)] != '\0';
    bool has_commas = has_comma_delimiter(sample);
    for (const struct table_line *row = table->rows; row < table->rows + table->row_count; row++) {
        if (starts_with_number(row->text))
            has_commas |= has_comma_delimiter(row->text);
        else
            needs_tabs |= strchr(row->text, '\t') && !is_empty(row->text);
    }
    table->delimiter = strchr(sample, ';')                                            ? ';'
                       : needs_tabs && strchr(sample, '\t') && !strstr(sample, ",\t") ? '\t'
                       : has_commas && strchr(sample, ',')                            ? ','
                                                                                      : ' ';
    if (table->delimiter != ' ' || !strchr(sample, ',') || strchr(sample, '"'))
        return true;

    const struct comma_evidence evidence = collect_comma_evidence(table);
    const bool is_sequence = may_be_evenly_spaced && evidence.is_evenly_spaced;
    if (!evidence.has_comma_in_header && (evidence.is_decimal || is_sequence))
        return true;
    if (evidence.has_comma_in_header || evidence.starts_with_index) {
        table->delimiter = evidence.is_decimal && !evidence.starts_with_index ? ' ' : ',';
        return true;
    }
    return evidence.title ||
           fail(error, STATUS_INVALID,
                "%s: '%.40s' is ambiguous: it is one number with a decimal comma, or two columns; "
                "add a header line that names the columns, or use decimal points",
                table->path, sample);
}

/* A row has only numbers, or numbers in the same columns as the sample row. A malformed first row
 * counts too if it can be distinguished from a header line, so that its error names the cell. */
static bool is_row(const struct table *table, const char *text)
{
    const char *sample = table->sample_row;
    struct table_cell cell, sample_cell;
    bool has_number = false, has_text = false, matches_sample = true, has_equal_count = true;
    const bool starts_as_row = starts_with_number(text) && starts_with_number(sample);
    while (table_read_cell(&text, table->delimiter, &cell)) {
        if (strcasecmp(cell.text, "nan") == 0 || strstr(cell.text, MINUS_SIGN) == cell.text)
            return true;
        has_equal_count &= table_read_cell(&sample, table->delimiter, &sample_cell);
        matches_sample &= has_equal_count && cell.is_number == sample_cell.is_number;
        has_number |= cell.is_number;
        has_text |= !cell.is_number && *cell.text;
    }
    has_equal_count &= is_empty(sample);
    return has_number &&
           (!has_text ||
            (has_equal_count && (matches_sample || (starts_as_row && table->delimiter != ' '))));
}

static void separate_header(struct table *table)
{
    const size_t line_count = table->row_count;
    size_t index = 0;
    for (; index < line_count; index++) {
        const struct table_line *line = &table->header[index];
        if (line->text == table->sample_row || is_row(table, line->text))
            break;
        if (line->comment)
            *line->comment = '#';
    }
    table->header_count = index;
    table->rows = table->header + index;
    table->row_count = 0;
    for (; index < line_count; index++)
        if (!is_empty(table->header[index].text))
            table->rows[table->row_count++] = table->header[index];
}

bool table_load(struct table *table, const char *path, bool may_be_evenly_spaced,
                struct error *error)
{
    size_t size = 0;
    *table = (struct table){.path = path, .content = file_load(path, MAX_FILE_SIZE, &size, error)};
    if (!table->content)
        return false;
    if (strlen(table->content) != size)
        return fail(error, STATUS_INVALID, "%s is not plain text: save it as UTF-8", path);
    if (!split_lines(table, error))
        return false;
    table->sample_row = find_sample_row(table);
    if (!*table->sample_row)
        return fail(error, STATUS_INVALID, "%s has no values", path);
    if (!detect_delimiter(table, may_be_evenly_spaced, error))
        return false;
    separate_header(table);
    struct table_cell cell;
    for (const char *cursor = table->sample_row; table_read_cell(&cursor, table->delimiter, &cell);)
        table->column_count++;
    return table->header_count <= MAX_HEADER_COUNT ||
           fail(error, STATUS_INVALID,
                "%s has %zu lines before its first row of numbers; the limit is %zu", path,
                table->header_count, MAX_HEADER_COUNT);
}

void table_release(struct table *table)
{
    free(table->header);
    free(table->content);
    *table = (struct table){};
}

/* Appends the name of `column` in a header line to `name`, and returns the line's name count.
 * With blanks as the delimiter, a unit in brackets belongs to the name before it, and so does any
 * word after a gap of less than `min_gap` blanks. */
static size_t split_names(const char *text, char delimiter, size_t min_gap, size_t column,
                          char name[TABLE_CELL_SIZE])
{
    struct table_cell cell;
    size_t count = 0;
    *name = '\0';
    for (size_t gap = min_gap; table_read_cell(&text, delimiter, &cell);
         gap = 1 + strspn(text, BLANKS) + (text[-1] == '\t')) {
        const bool is_unit = *cell.text == '(' || *cell.text == '[';
        count += delimiter != ' ' || (gap >= min_gap && !is_unit);
        if (count == column + 1)
            text_append(name, TABLE_CELL_SIZE, "%s%s", *name ? " " : "", cell.text);
    }
    return count;
}

void table_get_column_name(const struct table *table, size_t column, char *name, size_t size)
{
    *name = '\0';
    for (size_t i = 0; i < table->header_count; i++) {
        const char *text = table->header[i].text + strspn(table->header[i].text, " ");
        const bool is_comment = *text == '#';
        const struct {
            char delimiter;
            size_t min_gap;
        } formats[] = {{table->delimiter, 1}, {' ', 1}, {' ', 2}};
        /* numpy.savetxt separates its header with blanks, whatever the delimiter of the rows. */
        const size_t format_count = is_comment || table->delimiter == ' ' ? COUNT_OF(formats) : 1;
        char cell[TABLE_CELL_SIZE];
        for (size_t j = 0; j < format_count; j++) {
            if (split_names(text + is_comment, formats[j].delimiter, formats[j].min_gap, column,
                            cell) != table->column_count)
                continue;
            text_append(name, size, "%s%s%s", *name ? "\n" : "", is_comment ? "#" : "", cell);
            break;
        }
    }
}

bool table_is_index_column(const struct table *table, size_t column, bool *is_ascending)
{
    double min = INFINITY, max = -INFINITY;
    *is_ascending = true;
    for (size_t i = 0; i < table->row_count; i++) {
        const struct table_cell cell = table_get_cell(table, table->rows[i].text, column);
        if (!cell.is_number || cell.value != round(cell.value))
            return false;
        *is_ascending &= cell.value > max;
        min = fmin(min, cell.value);
        max = fmax(max, cell.value);
    }
    return table->row_count > 1 && max - min + 1 == (double)table->row_count;
}

bool table_is_ascending_index(const struct table *table, size_t column)
{
    bool is_ascending;
    return table_is_index_column(table, column, &is_ascending) && is_ascending;
}
