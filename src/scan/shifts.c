#include "scan/shifts.h"

#include <math.h>
#include <stdlib.h>

bool shifts_allocate(struct shifts *shifts, size_t count, struct error *error)
{
    double *values = allocate_array(count, SHIFT_DIRECTIONS * sizeof *values, error);
    *shifts = values ? (struct shifts){count, {values, values + count}} : (struct shifts){};
    return values != nullptr;
}

void shifts_release(struct shifts *shifts)
{
    free(shifts->values[0]);
    *shifts = (struct shifts){};
}

bool shifts_broadcast(const struct comm *comm, struct shifts *shifts, struct error *error)
{
    size_t count = shifts->count;
    comm_broadcast(comm, &count, sizeof count);
    if (count == 0)
        return true;
    if (!comm_sync_error(comm, comm_is_root(comm) || shifts_allocate(shifts, count, error), error))
        return false;
    comm_broadcast(comm, shifts->values[0], count * SHIFT_DIRECTIONS * sizeof(double));
    return true;
}

double shifts_get_magnitude(const struct shifts *shifts, enum shift_direction direction)
{
    double magnitude = 0;
    for (size_t i = 0; i < shifts->count; i++)
        magnitude = fmax(magnitude, fabs(shifts->values[direction][i]));
    return magnitude;
}
