#include "input/file_source.h"

struct read_request file_source_create_request(const struct scan_reader *reader,
                                               enum stack_kind stack, struct index_list frames)
{
    const struct frame_list *list = &reader->lists[stack];
    return (struct read_request){.context = reader->context,
                                 .dataset_index = &reader->dataset_index,
                                 .frames = list->frames,
                                 .frame_indices = frames,
                                 .frame_row_count = list->row_count,
                                 .row_bytes = list->column_count * list->dtype.bytes,
                                 .is_upside_down = reader->is_upside_down};
}

static bool read_region(void *state, const struct frame_region *region, void *destination,
                        struct error *error)
{
    struct read_request request = file_source_create_request(state, region->stack, region->frames);
    request.rows = &region->rows;
    request.row_range_count = range_get_length(region->rows) > 0;
    request.destination = destination;
    return read_request_run(&request, error);
}

struct frame_source file_source_get_frame_source(struct scan_reader *reader)
{
    return (struct frame_source){.scan = &reader->scan, .state = reader, .read = read_region};
}
