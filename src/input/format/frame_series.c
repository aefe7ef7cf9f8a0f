#include "input/format/frame_series.h"

#include "base/file.h"
#include "base/order.h"
#include "base/sizes.h"
#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

constexpr size_t MAX_FIELD_COUNT = 16;

bool name_has_word(const char *name, const char *const *patterns)
{
    while (*name) {
        char word[NAME_MAX + 1];
        int length = 0;
        while (isalpha((unsigned char)name[length]))
            length++;
        text_format(word, sizeof word, "%.*s", length, name);
        for (const char *const *pattern = patterns; length > 0 && *pattern; pattern++)
            if (fnmatch(*pattern, word, FNM_CASEFOLD) == 0)
                return true;
        name += length > 0 ? length : 1;
    }
    return false;
}

size_t names_measure_shared_prefix(const struct listing *files)
{
    if (files->count == 0)
        return 0;
    const char *first = files->paths[0];
    size_t length = strlen(first);
    for (size_t i = 1; i < files->count; i++)
        while (strncmp(first, files->paths[i], length) != 0)
            length--;
    while (length > 0 && isalpha((unsigned char)first[length - 1]))
        length--;
    return length;
}

static const char *skip_number(const char *text, bool allows_sign)
{
    text += allows_sign && text[0] == '-' && isdigit((unsigned char)text[1]);
    return text + strspn(text, DIGITS);
}

static bool is_same_pattern(const char *first, const char *second, bool allows_sign)
{
    for (;; first++, second++) {
        if ((skip_number(first, allows_sign) == first) !=
            (skip_number(second, allows_sign) == second))
            return false;
        first = skip_number(first, allows_sign);
        second = skip_number(second, allows_sign);
        if (*first != *second || !*first)
            return *first == *second;
    }
}

bool names_differ_only_in_numbers(const char *first, const char *second)
{
    return is_same_pattern(first, second, true);
}

static bool is_alignment_name(const char *name)
{
    return name_has_word(name, STRING_LIST("align", "alignment")) ||
           fnmatch("*[0-9]deg*", name, FNM_CASEFOLD) == 0;
}

bool frame_series_remove_alignment_frames(struct frame_series *series, struct listing *ignored,
                                          struct error *error)
{
    struct listing *files = &series->files;
    size_t prefix_length = names_measure_shared_prefix(files), alignment_count = 0;
    while (prefix_length > 0 && isdigit((unsigned char)files->paths[0][prefix_length - 1]))
        prefix_length--;
    for (size_t i = 0; i < files->count; i++)
        alignment_count += is_alignment_name(files->paths[i] + prefix_length);
    if (2 * alignment_count >= files->count)
        return true;
    for (size_t i = 0; i < files->count;)
        if (!is_alignment_name(files->paths[i] + prefix_length))
            i++;
        else if (!listing_move(files, i, ignored, error))
            return false;
    return true;
}

/* The offset of the number or letter at which two names first differ. */
static size_t find_first_difference(const char *name, const char *other)
{
    size_t start = 0;
    while (name[start] && name[start] == other[start])
        start++;
    if (strcmp(name, other) == 0) /* A single file: its last number. */
        while (start > 0 && !isdigit((unsigned char)name[start - 1]) && name[start - 1] != '/')
            start--;
    while (start > 0 && isdigit((unsigned char)name[start - 1]))
        start--;
    return start;
}

/* The number by which `name` differs from `other`; NAN if there is no single one. */
static double parse_differing_number(const char *name, const char *other)
{
    const size_t start = find_first_difference(name, other);
    const char *end = skip_number(name + start, false),
               *other_end = skip_number(other + start, false);
    if (end == name + start || other_end == other + start || strcmp(end, other_end) != 0)
        return NAN;
    return (double)strtoull(name + start, nullptr, 10);
}

static bool reject_duplicate(const char *first, const char *second, const char *key,
                             struct error *error)
{
    return fail(error, STATUS_INVALID,
                "%s and %s have the same frame number: remove one, or name the frames with a "
                "pattern in input.%s",
                first, second, key);
}

/* For names with one varying number, or with none that is a running index. */
static bool keep_natural_order(struct frame_series *series, const char *key, struct error *error)
{
    char *const *paths = series->files.paths;
    const size_t count = series->files.count;
    for (size_t i = 0; i < count; i++)
        series->numbers[i] = parse_differing_number(paths[i], paths[i == 0 ? count - 1 : 0]);
    for (size_t i = count; i-- > 1;) {
        if (parse_differing_number(paths[i], paths[i - 1]) ==
            parse_differing_number(paths[i - 1], paths[i]))
            return reject_duplicate(paths[i - 1], paths[i], key, error);
        if (!is_same_pattern(paths[0], paths[i], false))
            series->other_name_index = series->other_series_index = i;
        if (find_first_difference(paths[0], paths[i]) < find_first_difference(paths[0], paths[1]))
            series->other_series_index = i;
    }
    return true;
}

/* A field is a run of digits in a path. */
struct parsed_name {
    size_t running_index; /* first, for compare_sizes */
    char *path;
    size_t fields[MAX_FIELD_COUNT];
};

struct field_table {
    struct parsed_name *names;
    size_t name_count;
    bool is_decimal[MAX_FIELD_COUNT]; /* part of a number such as 12.5 */
};

static void parse_fields(struct field_table *table, const struct listing *files)
{
    const size_t start = (size_t)(path_get_basename(files->paths[0]) - files->paths[0]);
    const size_t shared_length = size_min(start, names_measure_shared_prefix(files));
    for (size_t i = 0; i < files->count; i++) {
        table->names[i].path = files->paths[i];
        char *text = files->paths[i] + shared_length;
        for (size_t field = 0; field < MAX_FIELD_COUNT && (text = strpbrk(text, DIGITS)); field++) {
            table->names[i].fields[field] = strtoull(text, &text, 10);
            if (field + 1 < MAX_FIELD_COUNT && text[0] == '.' && isdigit((unsigned char)text[1]))
                table->is_decimal[field] = table->is_decimal[field + 1] = true;
        }
    }
}

static size_t count_changes(const struct field_table *table, size_t field)
{
    size_t change_count = 0;
    for (size_t i = 1; i < table->name_count; i++)
        change_count += table->names[i].fields[field] != table->names[i - 1].fields[field];
    return change_count;
}

static size_t count_reversals(const struct field_table *table, size_t field)
{
    size_t reversal_count = 0;
    int previous = 0;
    for (size_t i = 1; i < table->name_count; i++) {
        const int direction =
            compare_sizes(&table->names[i].fields[field], &table->names[i - 1].fields[field]);
        reversal_count += direction * previous < 0;
        previous = direction ? direction : previous;
    }
    return reversal_count;
}

/* Sorts the table by the field. A running index mostly rises by one step (by 1 if `has_unit_step`)
 * and rarely repeats. The other varying fields change as often as an angle or a time does: one that
 * changes only a few times distinguishes series. */
static bool is_running_index(struct field_table *table, size_t field, bool has_unit_step)
{
    struct parsed_name *names = table->names;
    const size_t step_count = table->name_count - 1, min_change_count = 8;
    if (table->is_decimal[field] || count_changes(table, field) == 0)
        return false;
    for (size_t i = 0; i <= step_count; i++)
        names[i].running_index = names[i].fields[field];
    qsort(names, table->name_count, sizeof *names, compare_sizes);
    const size_t middle = step_count / 2;
    const size_t step =
        has_unit_step ? 1 : names[middle + 1].running_index - names[middle].running_index;
    size_t regular_count = 0, change_count = 0;
    for (size_t i = 0; i < step_count; i++)
        regular_count += names[i + 1].running_index - names[i].running_index == step;
    for (size_t other = 0; other < MAX_FIELD_COUNT; other++)
        if (other != field)
            change_count = size_max(change_count, count_changes(table, other));
    return 2 * regular_count > step_count && 10 * count_changes(table, field) >= 9 * step_count &&
           (change_count >= min_change_count || 2 * change_count > step_count);
}

/* The last field that qualifies, or MAX_FIELD_COUNT. */
static size_t find_running_index(struct field_table *table)
{
    for (int pass = 0; pass < 2; pass++)
        for (size_t field = MAX_FIELD_COUNT; field-- > 0;)
            if (is_running_index(table, field, pass == 0))
                return field;
    return MAX_FIELD_COUNT;
}

static bool apply_order(struct frame_series *series, const struct field_table *table,
                        size_t index_field, const char *key, struct error *error)
{
    const size_t max_reversal_count = 2; /* as in a time of day that passes midnight */
    for (size_t i = 0; i < table->name_count; i++) {
        series->files.paths[i] = table->names[i].path;
        series->numbers[i] = (double)table->names[i].running_index;
    }
    for (size_t i = 1; i < table->name_count; i++)
        if (table->names[i].running_index == table->names[i - 1].running_index)
            return reject_duplicate(table->names[i - 1].path, table->names[i].path, key, error);
    size_t field = 0;
    while (field < index_field && count_changes(table, field) == 0)
        field++;
    series->is_interlaced = count_reversals(table, field) > max_reversal_count;
    return true;
}

bool frame_series_sort(struct frame_series *series, const char *key, struct error *error)
{
    const struct listing *files = &series->files;
    bool has_one_pattern = files->count > 2;
    for (size_t i = 1; has_one_pattern && i < files->count; i++)
        has_one_pattern = names_differ_only_in_numbers(files->paths[0], files->paths[i]);
    series->numbers = allocate_array(files->count, sizeof *series->numbers, error);
    if (!series->numbers)
        return false;
    if (!has_one_pattern)
        return keep_natural_order(series, key, error);
    struct field_table table = {.names = allocate_array(files->count, sizeof *table.names, error),
                                .name_count = files->count};
    if (!table.names)
        return false;
    parse_fields(&table, files);
    const size_t field = find_running_index(&table);
    const bool ok = field < MAX_FIELD_COUNT ? apply_order(series, &table, field, key, error)
                                            : keep_natural_order(series, key, error);
    free(table.names);
    return ok;
}

void frame_series_release(struct frame_series *series)
{
    listing_release(&series->files);
    free(series->numbers);
    *series = (struct frame_series){};
}
