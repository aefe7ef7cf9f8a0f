#include "geometry/geometry.h"

#include "scan/angles.h"
#include "scan/optics.h"

#include <math.h>
#include <stdlib.h>

constexpr double DEGREE = M_PI / 180;
/* The gap in a full turn that an extended field of view accepts, and that of an unfinished one. */
constexpr double MAX_EXTENDED_GAP = 20 * DEGREE;
constexpr double MAX_UNFINISHED_GAP = 90 * DEGREE;
constexpr double CENTIMETRES_PER_MICROMETRE = 1e-4;

/* The binned pixels, below `limit`, that overlap the unbinned range `bounds`. */
static struct range bin_range(const double bounds[2], size_t binning, size_t limit)
{
    return (struct range){size_min((size_t)bounds[0] / binning, limit),
                          size_min(divide_up((size_t)bounds[1], binning), limit)};
}

static bool check_center(const struct scan *scan, double center, struct error *error)
{
    const size_t first = scan->first_column, last = first + scan->column_count - 1;
    return (center >= (double)first && center <= (double)last) ||
           fail(error, STATUS_INVALID,
                "geometry.center %g is off the detector, whose columns are %zu to %zu", center,
                first, last);
}

size_t geometry_count_slices(const struct job *job, const struct scan *scan)
{
    return scan->row_count / job->input.binning;
}

bool geometry_select_slices(const struct job *job, const struct scan *scan, struct range *slices,
                            struct error *error)
{
    const struct setting *rows = &job->input.rows, *center = &job->geometry.center;
    const size_t binning = job->input.binning, row_count = scan->row_count / binning;
    if (row_count == 0 || scan->column_count / binning < 2)
        return fail(error, STATUS_INVALID,
                    "a detector of %zu rows and %zu columns is too small with input.binning %zu",
                    scan->row_count, scan->column_count, binning);
    *slices = (struct range){0, row_count};
    if (rows->state == SETTING_GIVEN) {
        *slices = bin_range(rows->values, binning, row_count);
        if (rows->values[1] > (double)scan->row_count || range_get_length(*slices) == 0)
            return fail(error, STATUS_INVALID,
                        "input.rows %.0f,%.0f goes beyond the scan's rows, which are 0,%zu",
                        rows->values[0], rows->values[1], row_count * binning);
    }
    return center->state != SETTING_GIVEN || check_center(scan, center->value, error);
}

static void bin_shifts(struct geometry *geometry, const struct scan *scan,
                       const struct shifts *shifts)
{
    geometry->min_shift = INFINITY;
    geometry->max_shift = -INFINITY;
    for (size_t i = 0; i < geometry->projection_count; i++) {
        const double shift =
            shifts_get_value(shifts, SHIFT_HORIZONTAL, scan, i) / (double)geometry->binning;
        geometry->shifts[i] = shift;
        geometry->min_shift = fmin(geometry->min_shift, shift);
        geometry->max_shift = fmax(geometry->max_shift, shift);
        geometry->vertical_shifts[i] =
            shifts_get_value(shifts, SHIFT_VERTICAL, scan, i) / (double)geometry->binning;
        geometry->max_vertical_shift =
            fmax(geometry->max_vertical_shift, fabs(geometry->vertical_shifts[i]));
    }
}

/* `max_gap` is the widest gap between the angles in a full turn. */
static bool select_field_of_view(struct geometry *geometry, const struct job *job,
                                 const struct scan *scan, double max_gap, struct error *error)
{
    const double column_count = (double)scan->column_count;
    const double three_steps = 3 * 2 * M_PI / (double)geometry->projection_count;
    const bool is_full_turn =
        max_gap <= fmin(fmax(MAX_EXTENDED_GAP, three_steps), MAX_UNFINISHED_GAP);
    const double offset = fabs(geometry->center - (column_count - 1) / 2);
    /* With a wider gap, only an axis that is offset on purpose rules out the normal field. */
    const double min_offset = column_count / (is_full_turn ? 10 : 4);
    geometry->is_extended =
        job->geometry.field_of_view == FIELD_AUTO
            ? max_gap <= MAX_UNFINISHED_GAP && (offset > min_offset || scan->is_half_acquisition)
            : job->geometry.field_of_view == FIELD_EXTENDED;
    geometry->grid.slice_size = geometry->column_count * (geometry->is_extended ? 2 : 1);
    if (geometry->is_extended && !is_full_turn && !(job->input.tolerate & TOLERATE_MISSING_ANGLES))
        return fail(
            error, STATUS_INVALID,
            "the extended field of view of an offset axis needs a full turn, but %.0f degrees are "
            "missing; set geometry.field_of_view to normal, or add missing_angles to "
            "input.tolerate",
            max_gap / DEGREE);
    return true;
}

static bool compute_weights(struct geometry *geometry, const struct job *job,
                            const struct scan *scan, struct error *error)
{
    const size_t count = geometry->projection_count;
    double max_gap;
    if (!angles_compute_weights(geometry->angles, count, 2 * M_PI, geometry->weights, &max_gap,
                                error) ||
        !select_field_of_view(geometry, job, scan, max_gap, error))
        return false;
    /* In a normal field of view, opposite projections hold the same rays. */
    if (!geometry->is_extended &&
        !angles_compute_weights(geometry->angles, count, M_PI, geometry->weights, &max_gap, error))
        return false;

    const double micrometres = optics_resolve(scan, job).pixel_size.value;
    const double pixel_size = micrometres > 0 ? micrometres * CENTIMETRES_PER_MICROMETRE : 1;
    for (size_t i = 0; i < count; i++)
        geometry->weights[i] /= pixel_size * (double)geometry->binning;
    return true;
}

static bool select_region(struct geometry *geometry, const struct job *job, const struct scan *scan,
                          struct error *error)
{
    const struct setting *region = &job->reconstruction.region;
    const size_t unbinned_size = scan->column_count * (geometry->is_extended ? 2 : 1);
    struct volume_grid *grid = &geometry->grid;
    grid->x = grid->y = (struct range){0, grid->slice_size};
    if (region->state != SETTING_GIVEN)
        return true;

    grid->x = bin_range(region->values, geometry->binning, grid->slice_size);
    grid->y = bin_range(region->values + 2, geometry->binning, grid->slice_size);
    if (fmax(region->values[1], region->values[3]) > (double)unbinned_size ||
        volume_grid_get_slice_voxels(grid) == 0)
        return fail(
            error, STATUS_INVALID,
            "reconstruction.region goes beyond the slice, which is %zu unbinned pixels wide",
            grid->slice_size * geometry->binning);
    return true;
}

bool geometry_create(struct geometry *geometry, const struct job *job, const struct scan *scan,
                     struct rotation_axis axis, const struct shifts *shifts, struct error *error)
{
    const size_t binning = job->input.binning, count = scan_get_projection_count(scan);
    *geometry = (struct geometry){.binning = binning,
                                  .row_count = scan->row_count / binning,
                                  .column_count = scan->column_count / binning,
                                  .center = axis.center - (double)scan->first_column,
                                  .tilt = axis.tilt,
                                  .projection_count = count,
                                  .angles = scan->angles,
                                  .shifts = allocate_array(count, sizeof(double), error),
                                  .vertical_shifts = allocate_array(count, sizeof(double), error),
                                  .weights = allocate_array(count, sizeof(double), error),
                                  .grid.slice_count = geometry_count_slices(job, scan)};
    if (!geometry->shifts || !geometry->vertical_shifts || !geometry->weights)
        return false;
    bin_shifts(geometry, scan, shifts);
    return geometry_select_slices(job, scan, &geometry->grid.z, error) &&
           check_center(scan, axis.center, error) && compute_weights(geometry, job, scan, error) &&
           select_region(geometry, job, scan, error);
}

void geometry_destroy(struct geometry *geometry)
{
    free(geometry->shifts);
    free(geometry->vertical_shifts);
    free(geometry->weights);
    *geometry = (struct geometry){};
}

struct footprint geometry_get_footprint(const struct geometry *geometry, struct range slices)
{
    return (struct footprint){{0, geometry->projection_count}, slices};
}

size_t geometry_get_slice_at_row(const struct geometry *geometry, size_t detector_row)
{
    return detector_row / geometry->binning;
}

struct range geometry_get_detector_rows(const struct geometry *geometry, struct range slices)
{
    return (struct range){slices.first * geometry->binning, slices.end * geometry->binning};
}

double geometry_get_slice_position(const struct geometry *geometry, size_t slice)
{
    return ((double)slice + 0.5) * (double)geometry->binning - 0.5;
}
