#include "input/scan_reader.h"

#include <stdlib.h>

bool scan_reader_record_problem(struct scan_reader *scan_reader, bool ok, const struct error *error)
{
    if (!ok && scan_reader->problem_count < MAX_PROBLEMS)
        scan_reader->problems[scan_reader->problem_count++] = *error;
    return ok;
}

bool scan_reader_describe_frames(struct scan_reader *scan_reader, struct error *error)
{
    const struct frame_list *projections = &scan_reader->lists[STACK_PROJECTIONS];
    struct scan *scan = &scan_reader->scan;
    scan->row_count = projections->row_count;
    scan->column_count = projections->column_count;
    scan->file_projection_count = projections->count;
    for (enum stack_kind stack = 0; stack < STACK_KINDS; stack++) {
        const struct frame_list *list = &scan_reader->lists[stack];
        scan->stacks[stack] =
            (struct stack){list->count, (list->count ? list : projections)->dtype};
    }
    if (!scan_allocate(scan, error))
        return false;
    for (enum stack_kind stack = 0; stack < STACK_KINDS; stack++)
        for (size_t i = 0; i < scan->stacks[stack].frame_count; i++) {
            scan->file_indices[stack][i] = i;
            scan->frame_times[stack][i] = scan_reader->lists[stack].frames[i].time;
            scan->monitor_values[stack][i] = scan_reader->lists[stack].frames[i].monitor;
        }
    scan_group_flats(scan);
    return true;
}

void scan_reader_release(struct scan_reader *scan_reader)
{
    for (enum stack_kind stack = 0; stack < STACK_KINDS; stack++)
        free(scan_reader->lists[stack].frames);
    dataset_index_release(&scan_reader->dataset_index);
    listing_release(&scan_reader->ignored_files);
    frame_subset_release(&scan_reader->written);
    frame_subset_release(&scan_reader->selected);
    scan_release(&scan_reader->scan);
}
