/* The sample's displacement on the detector in each projection, in unbinned pixels. A positive
 * shift is toward higher columns or rows. */
#pragma once

#include "scan/scan.h"

/* Zeroed if there are none. */
struct shifts {
    size_t count;                     /* the scan's file_projection_count */
    double *values[SHIFT_DIRECTIONS]; /* in file order; one allocation */
};

/* All values are 0. */
bool shifts_allocate(struct shifts *shifts, size_t count, struct error *error);
void shifts_release(struct shifts *shifts);

/* Collective. Copies rank 0's shifts to the zeroed shifts of the other ranks. */
bool shifts_broadcast(const struct comm *comm, struct shifts *shifts, struct error *error);

/* The largest absolute value. */
double shifts_get_magnitude(const struct shifts *shifts, enum shift_direction direction);

/* `projection` counts the projections of `scan`. `shifts` may be nullptr. */
static inline double shifts_get_value(const struct shifts *shifts, enum shift_direction direction,
                                      const struct scan *scan, size_t projection)
{
    return shifts && shifts->count
               ? shifts->values[direction][scan->file_indices[STACK_PROJECTIONS][projection]]
               : 0;
}

static inline const char *shift_direction_get_name(enum shift_direction direction)
{
    return direction == SHIFT_HORIZONTAL ? "horizontal" : "vertical";
}
