/* How the volume projects onto the detector. This is the only code that maps slices to detector
 * rows and projections. Rows and columns are binned pixels, unless called detector rows or
 * detector columns. */
#pragma once

#include "job/job.h"
#include "scan/frame_source.h"
#include "scan/shifts.h"

#include <stdint.h>

/* Voxels are cubes of one binned pixel. */
struct volume_grid {
    size_t slice_size;    /* the edge of the full slice */
    size_t slice_count;   /* that the scan covers */
    struct range x, y, z; /* the part that the job produces */
};

/* The axis of rotation on the detector. */
struct rotation_axis {
    double center; /* the detector column at the middle row */
    double tilt;   /* degrees */
};

/* Immutable. */
struct geometry {
    size_t binning;
    size_t row_count, column_count;
    double center, tilt; /* as in struct rotation_axis, but counted from scan.first_column */
    bool is_extended;    /* the field of view: the full slice is twice as wide as the detector */

    /* For each of the scan's projections. */
    size_t projection_count;
    const double *angles; /* radians; the scan's array */
    double *shifts;       /* of the axis, in columns */
    double *weights;      /* its share of the angles, in the output's units */
    double min_shift, max_shift;
    double *vertical_shifts;   /* of the sample, in rows */
    double max_vertical_shift; /* the largest absolute value */

    struct volume_grid grid;
};

/* The number of slices that the scan covers. */
size_t geometry_count_slices(const struct job *job, const struct scan *scan);

/* Checks the keys that can be checked before the axis is known, and gives the future grid.z. */
bool geometry_select_slices(const struct job *job, const struct scan *scan, struct range *slices,
                            struct error *error);

/* `shifts` may be nullptr. The scan must outlive
 * the geometry. Call geometry_destroy whatever it returns. */
bool geometry_create(struct geometry *geometry, const struct job *job, const struct scan *scan,
                     struct rotation_axis axis, const struct shifts *shifts, struct error *error);
void geometry_destroy(struct geometry *geometry);

/* The projections and binned rows that these slices of the grid are computed from. */
struct footprint geometry_get_footprint(const struct geometry *geometry, struct range slices);

/* The slice that a detector row contributes to. */
size_t geometry_get_slice_at_row(const struct geometry *geometry, size_t detector_row);

/* The detector rows whose pixels these slices own, so that each pixel is counted once. */
struct range geometry_get_detector_rows(const struct geometry *geometry, struct range slices);

/* The distance of a slice's middle from the middle of detector row 0, in detector rows. */
double geometry_get_slice_position(const struct geometry *geometry, size_t slice);

/* Converts a detector row or column to a binned one. */
static inline double geometry_bin_coordinate(const struct geometry *geometry, double coordinate)
{
    return (coordinate + 0.5) / (double)geometry->binning - 0.5;
}

/* Twice the distance from the axis of a pixel of the full slice, which is an integer. */
static inline int64_t volume_grid_get_doubled_offset(const struct volume_grid *grid, size_t pixel)
{
    return 2 * (int64_t)pixel + 1 - (int64_t)grid->slice_size;
}

static inline size_t volume_grid_get_slice_voxels(const struct volume_grid *grid)
{
    return range_get_length(grid->x) * range_get_length(grid->y);
}
