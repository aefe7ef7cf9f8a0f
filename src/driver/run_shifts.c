#include "driver/run_shifts.h"

#include "base/clock.h"
#include "center/recorded_shifts.h"
#include "input/input.h"

#include <math.h>
#include <string.h>

constexpr double STEPS_PER_PIXEL = 1000;

static bool is_automatic(const struct job *job)
{
    return strcmp(job->geometry.shifts, "auto") == 0;
}

/* Local. */
static bool estimate_shifts(struct run *run, struct error *error)
{
    struct shift_estimate estimate;
    const bool ok =
        shift_estimate_compute(&estimate, &run->context, run->source, run->job, 0, error);
    if (ok)
        shift_estimate_apply(&estimate, &run->context, run->source->scan, &run->file_shifts);
    shift_estimate_release(&estimate);
    return ok;
}

/* Local. Leaves the shifts zeroed if all are 0. */
static bool find_shifts(struct run *run, struct error *error)
{
    const struct scan *scan = run->source->scan;
    struct shifts *shifts = &run->file_shifts;
    const bool ok = shifts_allocate(shifts, scan->file_projection_count, error) &&
                    (is_automatic(run->job) ? estimate_shifts(run, error)
                                            : recorded_shifts_apply(&run->context, run->source,
                                                                    run->job, shifts, error));
    bool has_shifts = false;
    for (enum shift_direction direction = 0; direction < SHIFT_DIRECTIONS; direction++)
        for (size_t i = 0; i < shifts->count; i++) {
            double *value = &shifts->values[direction][i];
            *value = round(*value * STEPS_PER_PIXEL) / STEPS_PER_PIXEL + 0.0;
            has_shifts |= *value != 0;
        }
    if (!has_shifts)
        shifts_release(shifts);
    return ok;
}

/* Local. */
static bool copy_stored_shifts(struct run *run, struct error *error)
{
    const struct shifts *stored = output_get_resumed_shifts(run->output);
    const size_t count = input_get_scan(run->driver->input)->file_projection_count;
    if (stored->count == 0)
        return true;
    if (stored->count != count)
        return fail(error, STATUS_INVALID,
                    "the partial output of %s has shifts for %zu projections, but the scan has "
                    "%zu; remove it to restart the job",
                    run->output_path, stored->count, count);
    if (!shifts_allocate(&run->file_shifts, count, error))
        return false;
    memcpy(run->file_shifts.values[0], stored->values[0],
           count * SHIFT_DIRECTIONS * sizeof(double));
    return true;
}

bool run_resolve_shifts(struct run *run, struct error *error)
{
    const struct comm *comm = run->context.comm;
    const struct scan *scan = input_get_scan(run->driver->input);
    if (!is_automatic(run->job) &&
        (*run->job->geometry.shifts || !recorded_shifts_are_significant(scan, run->job)))
        return true;
    const bool is_resumed =
        !run->output_state.is_complete && run->output_state.resumed_slice_count > 0;
    const struct range rows = shift_estimate_get_rows(scan);
    if (!is_resumed && !run_prepare_input(run, &rows, 1, error))
        return false;
    const double start = clock_get_seconds();
    const bool ok = !comm_is_root(comm) ||
                    (is_resumed ? copy_stored_shifts(run, error) : find_shifts(run, error));
    run->center_seconds += clock_get_seconds() - start;
    return comm_sync_error(comm, ok, error) && shifts_broadcast(comm, &run->file_shifts, error);
}
