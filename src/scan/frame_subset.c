#include "scan/frame_subset.h"

#include <stdlib.h>

static bool read_region(void *state, const struct frame_region *region, void *destination,
                        struct error *error)
{
    const struct frame_subset *subset = state;
    const enum stack_kind stack = region->stack;
    const size_t *inner_indices = subset->inner_indices[stack], count = region->frames.count;
    if (subset->scan.stacks[stack].frame_count == subset->inner.scan->stacks[stack].frame_count)
        return frame_source_read(&subset->inner, region, destination, error);
    size_t *indices = allocate_array(count, sizeof *indices, error);
    if (!indices)
        return false;
    for (size_t i = 0; i < count; i++)
        indices[i] = inner_indices[index_list_get(region->frames, i)];
    const struct frame_region inner_region = {stack, index_list_from_array(indices, count),
                                              region->rows};
    const bool ok = frame_source_read(&subset->inner, &inner_region, destination, error);
    free(indices);
    return ok;
}

bool frame_subset_create(struct frame_subset *subset, const struct frame_source *inner,
                         const struct index_list frames[STACK_KINDS], struct error *error)
{
    *subset = (struct frame_subset){
        .source = {.scan = &subset->scan, .state = subset, .read = read_region}, .inner = *inner};
    for (enum stack_kind stack = 0; stack < STACK_KINDS; stack++) {
        subset->inner_indices[stack] = allocate_array(frames[stack].count, sizeof(size_t), error);
        if (!subset->inner_indices[stack])
            return false;
        for (size_t i = 0; i < frames[stack].count; i++)
            subset->inner_indices[stack][i] = index_list_get(frames[stack], i);
    }
    return scan_select(inner->scan, frames, &subset->scan, error);
}

void frame_subset_release(struct frame_subset *subset)
{
    for (enum stack_kind stack = 0; stack < STACK_KINDS; stack++)
        free(subset->inner_indices[stack]);
    scan_release(&subset->scan);
    *subset = (struct frame_subset){};
}
