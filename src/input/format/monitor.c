#include "input/format/monitor.h"

#include "base/text.h"

#include <math.h>
#include <stdlib.h>

static double get_valid_value(const struct h5_numbers *numbers, const struct frame *frame)
{
    const double value = numbers->values[(size_t)frame->time];
    return isfinite(value) && value > 0 ? value : 0;
}

static bool is_usable(const struct frame_list *lists, const struct h5_numbers *numbers)
{
    double minimum = INFINITY, maximum = 0;
    for (enum stack_kind stack = STACK_FLATS; stack < STACK_KINDS; stack++)
        for (size_t i = 0; i < lists[stack].count; i++) {
            const double value = get_valid_value(numbers, &lists[stack].frames[i]);
            if (value == 0 && stack == STACK_PROJECTIONS)
                return false;
            minimum = value > 0 ? fmin(minimum, value) : minimum;
            maximum = fmax(maximum, value);
        }
    return maximum > minimum;
}

static bool read_dataset(struct scan_parser *parser, const char *path)
{
    struct frame_list *lists = parser->scan_reader->lists;
    struct h5_numbers numbers = {};
    struct error ignored;
    const bool ok = scan_parser_has_dataset(parser, path) &&
                    h5_input_read_numbers(&parser->input, path, &numbers, &ignored) &&
                    numbers.count == parser->data_frame_count && is_usable(lists, &numbers);
    for (enum stack_kind stack = STACK_FLATS; ok && stack < STACK_KINDS; stack++)
        for (size_t i = 0; i < lists[stack].count; i++)
            lists[stack].frames[i].monitor = get_valid_value(&numbers, &lists[stack].frames[i]);
    free(numbers.values);
    return ok;
}

void monitor_read_values(struct scan_parser *parser)
{
    static const char *const names[] = {"control/data", "monitor/data",
                                        "instrument/source/current"};
    if (!parser->input.handle)
        return;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char path[PATH_MAX];
        text_format(path, sizeof path, "%s/%s", parser->scan_reader->entry, names[i]);
        if (read_dataset(parser, path))
            return;
    }
    read_dataset(parser, "/measurement/instrument/source/current");
}
