#include "scan/column_crop.h"

#include <stdlib.h>
#include <string.h>

/* Limits the buffer for whole rows, unless one frame's rows exceed it. */
constexpr size_t MAX_BUFFER_BYTES = 16 * MEBIBYTE;

static bool read_region(void *state, const struct frame_region *region, void *destination,
                        struct error *error)
{
    const struct column_crop *crop = state;
    const struct scan *scan = &crop->scan, *inner_scan = crop->inner.scan;
    if (scan->column_count == inner_scan->column_count)
        return frame_source_read(&crop->inner, region, destination, error);
    const size_t left_count = scan->first_column - inner_scan->first_column;
    const size_t right_count = inner_scan->column_count - scan->column_count - left_count;
    const size_t offset =
        (scan->is_mirrored ? right_count : left_count) * scan->stacks[region->stack].dtype.bytes;
    const size_t row_bytes = scan_get_row_bytes(scan, region->stack);
    const size_t inner_row_bytes = scan_get_row_bytes(inner_scan, region->stack);
    const size_t row_count = range_get_length(region->rows), frame_count = region->frames.count;
    if (row_count == 0 || frame_count == 0)
        return true;

    const size_t frame_bytes = row_count * inner_row_bytes;
    const size_t part_length = size_clamp(MAX_BUFFER_BYTES / frame_bytes, 1, frame_count);
    char *buffer = allocate_array(part_length, frame_bytes, error), *next = destination;
    bool ok = buffer != nullptr;
    for (size_t i = 0; ok && i < divide_up(frame_count, part_length); i++) {
        struct frame_region part = *region;
        part.frames = index_list_get_part(
            region->frames, range_get_part((struct range){0, frame_count}, part_length, i));
        ok = frame_source_read(&crop->inner, &part, buffer, error);
        for (size_t row = 0; ok && row < part.frames.count * row_count; row++, next += row_bytes)
            memcpy(next, buffer + row * inner_row_bytes + offset, row_bytes);
    }
    free(buffer);
    return ok;
}

void column_crop_init(struct column_crop *crop, const struct frame_source *inner,
                      struct range columns)
{
    *crop =
        (struct column_crop){.source = {.scan = &crop->scan, .state = crop, .read = read_region},
                             .scan = *inner->scan,
                             .inner = *inner};
    crop->scan.first_column += columns.first;
    crop->scan.column_count = range_get_length(columns);
}
