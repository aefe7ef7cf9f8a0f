#include "input/format/translations.h"

#include "base/text.h"
#include "input/format/metadata.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void read_direction(const struct scan_parser *parser, const char *name, double *translations)
{
    const size_t count = scan_get_projection_count(&parser->scan_reader->scan);
    char path[PATH_MAX];
    struct h5_numbers numbers = {};
    struct error ignored;
    if (!scan_parser_find_dataset(parser, parser->scan_reader->entry, STRING_LIST(name), path) ||
        !h5_input_read_numbers(&parser->input, path, &numbers, &ignored))
        return;
    const struct h5_text unit = read_unit_attribute(&parser->input, path);
    const double micrometres = metadata_get_length_unit(*unit.text ? unit.text : "mm");
    const bool is_by_frame =
        parser->projection_indices && numbers.count == parser->data_frame_count;
    bool is_valid = is_by_frame || numbers.count == count;
    for (size_t i = 0; is_valid && i < count; i++) {
        translations[i] =
            micrometres * numbers.values[is_by_frame ? parser->projection_indices[i] : i];
        is_valid = isfinite(translations[i]);
    }
    if (!is_valid)
        memset(translations, 0, count * sizeof *translations);
    free(numbers.values);
}

void translations_read(struct scan_parser *parser)
{
    for (enum shift_direction direction = 0; direction < SHIFT_DIRECTIONS; direction++)
        if (parser->layout.translations[direction])
            read_direction(parser, parser->layout.translations[direction],
                           parser->scan_reader->scan.translations[direction]);
}
