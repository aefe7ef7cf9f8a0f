#include "scan/scan.h"

#include <math.h>
#include <stdlib.h>

const char *stack_get_name(enum stack_kind stack)
{
    return stack == STACK_DARKS ? "darks" : stack == STACK_FLATS ? "flats" : "projections";
}

const char *scan_get_beam_reference_name(const struct scan *scan)
{
    static const char *const names[] = {"none", "monitor", "air", "monitor and air"};
    return names[scan->beam_references];
}

static_assert(sizeof(size_t) == sizeof(double));

/* All arrays lie in one allocation, which starts at `angles`. */
static size_t count_array_elements(const struct scan *scan)
{
    size_t count = (2 + SHIFT_DIRECTIONS) * scan_get_projection_count(scan) +
                   scan->stacks[STACK_FLATS].frame_count;
    for (enum stack_kind stack = 0; stack < STACK_KINDS; stack++)
        count += 3 * scan->stacks[stack].frame_count;
    return count;
}

bool scan_allocate(struct scan *scan, struct error *error)
{
    scan->angles = allocate_array(count_array_elements(scan), sizeof(double), error);
    if (!scan->angles)
        return false;
    scan->flat_position = scan->angles + scan_get_projection_count(scan);
    void *next = scan->flat_position + scan_get_projection_count(scan);
    for (enum shift_direction direction = 0; direction < SHIFT_DIRECTIONS; direction++) {
        scan->translations[direction] = next;
        next = scan->translations[direction] + scan_get_projection_count(scan);
    }
    for (enum stack_kind stack = 0; stack < STACK_KINDS; stack++) {
        scan->frame_times[stack] = next;
        next = scan->frame_times[stack] + scan->stacks[stack].frame_count;
        scan->monitor_values[stack] = next;
        next = scan->monitor_values[stack] + scan->stacks[stack].frame_count;
        scan->file_indices[stack] = next;
        next = scan->file_indices[stack] + scan->stacks[stack].frame_count;
    }
    scan->flat_group_end = next;
    return true;
}

void scan_release(struct scan *scan)
{
    free(scan->angles);
    *scan = (struct scan){};
}

static double get_group_time(const struct scan *scan, size_t group)
{
    const size_t *ends = scan->flat_group_end, first = group ? ends[group - 1] : 0;
    const double *times = scan->frame_times[STACK_FLATS];
    return (times[first] + times[ends[group] - 1]) / 2;
}

static void compute_flat_positions(struct scan *scan)
{
    const double *times = scan->frame_times[STACK_PROJECTIONS];
    for (size_t i = 0, group = 0; i < scan_get_projection_count(scan); i++) {
        while (group + 1 < scan->flat_group_count && get_group_time(scan, group + 1) <= times[i])
            group++;
        scan->flat_position[i] = (double)group;
        if (group + 1 < scan->flat_group_count) {
            const double start = get_group_time(scan, group);
            scan->flat_position[i] +=
                fmax(times[i] - start, 0) / (get_group_time(scan, group + 1) - start);
        }
    }
}

/* Flats with no projection between them form a group, whose time is their midpoint. */
void scan_group_flats(struct scan *scan)
{
    const double *flat_times = scan->frame_times[STACK_FLATS];
    const double *times = scan->frame_times[STACK_PROJECTIONS];
    const size_t projection_count = scan_get_projection_count(scan);
    scan->flat_group_count = 0;
    for (size_t flat = 0, next = 0; flat < scan->stacks[STACK_FLATS].frame_count; flat++) {
        const size_t previous = next;
        while (next < projection_count && times[next] < flat_times[flat])
            next++;
        scan->flat_group_count += flat == 0 || next > previous;
        scan->flat_group_end[scan->flat_group_count - 1] = flat + 1;
    }
    compute_flat_positions(scan);
}

/* Groups stay separate even if none of the projections between them is selected. */
static void select_flat_groups(const struct scan *scan, struct index_list flats,
                               struct scan *selected)
{
    selected->flat_group_count = 0;
    for (size_t group = 0, previous_end = 0; group < scan->flat_group_count; group++) {
        const size_t end = index_list_count_below(flats, scan->flat_group_end[group]);
        if (end > previous_end)
            selected->flat_group_end[selected->flat_group_count++] = end;
        previous_end = end;
    }
    compute_flat_positions(selected);
}

bool scan_select(const struct scan *scan, const struct index_list frames[STACK_KINDS],
                 struct scan *selected, struct error *error)
{
    *selected = *scan;
    for (enum stack_kind stack = 0; stack < STACK_KINDS; stack++)
        selected->stacks[stack].frame_count = frames[stack].count;
    if (!scan_allocate(selected, error))
        return false;
    for (enum stack_kind stack = 0; stack < STACK_KINDS; stack++)
        for (size_t i = 0; i < frames[stack].count; i++) {
            const size_t frame = index_list_get(frames[stack], i);
            selected->file_indices[stack][i] = scan->file_indices[stack][frame];
            selected->frame_times[stack][i] = scan->frame_times[stack][frame];
            selected->monitor_values[stack][i] = scan->monitor_values[stack][frame];
            if (stack != STACK_PROJECTIONS)
                continue;
            selected->angles[i] = scan->angles[frame];
            for (enum shift_direction direction = 0; direction < SHIFT_DIRECTIONS; direction++)
                selected->translations[direction][i] = scan->translations[direction][frame];
        }
    select_flat_groups(scan, frames[STACK_FLATS], selected);
    return true;
}

bool scan_broadcast(const struct comm *comm, struct scan *scan, struct error *error)
{
    comm_broadcast(comm, scan, sizeof *scan);
    if (!comm_sync_error(comm, comm_is_root(comm) || scan_allocate(scan, error), error))
        return false;
    comm_broadcast(comm, scan->angles, count_array_elements(scan) * sizeof(double));
    return true;
}
