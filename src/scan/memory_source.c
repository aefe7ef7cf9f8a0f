#include "scan/memory_source.h"

#include <string.h>

static bool copy_frame_bytes(const void *user_data, const struct frame_region *region, size_t frame,
                             struct range bytes, void *destination, struct error *)
{
    const struct memory_source *memory = user_data;
    const struct frame_array *array = &memory->stacks[region->stack];
    const size_t offset = frame * array->frame_stride +
                          region->rows.first * scan_get_row_bytes(memory->scan, region->stack);
    memcpy(destination, (const char *)array->data + offset + bytes.first, range_get_length(bytes));
    return true;
}

static bool read_region(void *state, const struct frame_region *region, void *destination,
                        struct error *error)
{
    const struct memory_source *memory = state;
    return frame_region_copy(region, memory->scan, memory->pool, copy_frame_bytes, memory,
                             destination, error);
}

struct frame_source memory_source_get_frame_source(struct memory_source *memory)
{
    return (struct frame_source){.scan = memory->scan, .state = memory, .read = read_region};
}
