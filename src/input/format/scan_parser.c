#include "input/format/scan_parser.h"

#include "base/text.h"

#include <string.h>
#include <unistd.h>

bool scan_parser_has_dataset(const struct scan_parser *parser, const char *path)
{
    return h5_input_has_link(&parser->input, path) && !h5_input_is_group(&parser->input, path);
}

bool scan_parser_find_dataset(const struct scan_parser *parser, const char *group,
                              const char *const *names, char path[PATH_MAX])
{
    for (; *names; names++) {
        text_format(path, PATH_MAX, "%s/%s", strcmp(group, "/") == 0 ? "" : group, *names);
        if (scan_parser_has_dataset(parser, path))
            return true;
    }
    *path = '\0';
    return false;
}

struct h5_text read_unit_attribute(const struct h5_input *input, const char *path)
{
    const struct h5_text unit = h5_input_read_attribute(input, path, "units");
    return *unit.text ? unit : h5_input_read_attribute(input, path, "unit");
}

bool scan_parser_is_dataset_address(const struct scan_parser *parser, const char *address)
{
    return strstr(address, "::") || h5_input_has_link(&parser->input, address);
}

bool scan_parser_open_address(struct scan_parser *parser, const char *address,
                              struct dataset_location *location, struct error *error)
{
    const char *separator = strstr(address, "::");
    const char *path = separator ? separator + 2 : address;
    char file[PATH_MAX];
    location->other_input.handle = 0;
    location->input = separator ? &location->other_input : &parser->input;
    text_format(location->path, sizeof location->path, "%s%s", *path == '/' ? "" : "/", path);
    if (!separator)
        return parser->input.handle ||
               fail(error, STATUS_INVALID,
                    "%s is not a file, and frame files have no datasets: write FILE::%s", address,
                    address);
    text_format(file, sizeof file, "%.*s", (int)(separator - address), address);
    return h5_input_open(&location->other_input, file, error) &&
           dataset_index_add_file(&parser->scan_reader->dataset_index, file, nullptr, error);
}

bool scan_parser_load_numbers(struct scan_parser *parser, const char *address,
                              const struct list_query *query, struct h5_numbers *numbers,
                              struct h5_text *unit, struct error *error)
{
    struct dataset_index *dataset_index = &parser->scan_reader->dataset_index;
    numbers->values = nullptr;
    if (!scan_parser_is_dataset_address(parser, address) &&
        (!parser->input.handle || access(address, F_OK) == 0)) {
        struct number_list list;
        if (!number_list_load(address, query, &list, error))
            return false;
        numbers->values = list.values;
        numbers->count = list.count;
        if (unit)
            text_format(unit->text, sizeof unit->text, "%s", list.unit);
        return dataset_index_add_file(dataset_index, address, nullptr, error);
    }
    struct dataset_location location;
    const bool ok = scan_parser_open_address(parser, address, &location, error) &&
                    h5_input_read_numbers(location.input, location.path, numbers, error) &&
                    dataset_index_add_file(dataset_index, numbers->file, nullptr, error);
    if (ok && unit)
        *unit = read_unit_attribute(location.input, location.path);
    h5_input_close(&location.other_input);
    return ok;
}

const char *scan_parser_get_override(const struct scan_parser *parser, enum stack_kind stack)
{
    const struct job_input *input = &parser->job->input;
    if (stack == STACK_PROJECTIONS)
        return input->data;
    return input->signal != SIGNAL_COUNTS ? "none"
           : stack == STACK_FLATS         ? input->flats
                                          : input->darks;
}

bool scan_parser_needs_flat_exposure(const struct scan_parser *parser)
{
    return !*scan_parser_get_override(parser, STACK_FLATS) &&
           parser->job->input.flat_exposure.state != SETTING_GIVEN;
}
