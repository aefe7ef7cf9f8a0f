/* An output's dimensions, the location of its voxels, and the meaning of their values. */
#pragma once

#include "geometry/recon_params.h"
#include "pipeline/slab_sink.h"

constexpr int MAX_WRITE_SEGMENTS = 256;

/* How one run of the job distributes the slices that were unfinished at its start. */
struct write_segment {
    struct partition partition; /* chunk_size is not stored in the manifest */
    size_t files_per_rank;      /* over which a format may interleave the slices of a slab */
};

/* The same on every rank. */
struct output_shape {
    const struct output_format *format;
    enum voxel_type type;
    size_t slice_count, row_count, column_count;
    size_t first_slice_number; /* grid.z.first, or 0 if the slices have labels */
    struct resolved_params resolved;
    bool has_legacy_defaults; /* started by a version without preprocess.normalize */
    size_t data_offset; /* of the voxels if they are contiguous in the output's file; else 0 */
    char data_directory[NAME_MAX + 1]; /* a sibling of the output with its voxels, or empty */
    size_t segment_count;
    struct write_segment segments[MAX_WRITE_SEGMENTS];
};

static inline size_t output_shape_get_slice_bytes(const struct output_shape *shape)
{
    return shape->row_count * shape->column_count * voxel_type_get_bytes(shape->type);
}

/* Requires contiguous voxels. */
static inline size_t output_shape_get_slice_offset(const struct output_shape *shape, size_t slice)
{
    return shape->data_offset + slice * output_shape_get_slice_bytes(shape);
}

static inline const struct write_segment *
output_shape_get_last_segment(const struct output_shape *shape)
{
    return &shape->segments[shape->segment_count - 1];
}

/* The slices that were finished before the last segment. */
static inline size_t output_shape_get_resumed_count(const struct output_shape *shape)
{
    return output_shape_get_last_segment(shape)->partition.slices.first;
}

/* An upper bound of the files in all segments. */
static inline size_t output_shape_count_files(const struct output_shape *shape)
{
    size_t file_count = 0;
    for (size_t i = 0; i < shape->segment_count; i++)
        file_count += shape->segments[i].partition.rank_count * shape->segments[i].files_per_rank;
    return file_count;
}

/* A value is voxel * scaling + offset. */
struct calibration {
    double scaling, offset;
};

static inline struct calibration output_shape_get_calibration(const struct output_shape *shape)
{
    const double *range = shape->resolved.range;
    const double max_voxel = shape->type == VOXEL_UINT16 ? UINT16_MAX : UINT8_MAX;
    return shape->type == VOXEL_FLOAT32
               ? (struct calibration){1, 0}
               : (struct calibration){(range[1] - range[0]) / max_voxel, range[0]};
}

/* Micrometres; 0 if unknown. */
static inline double output_get_voxel_size(const struct recon_params *params)
{
    return params->optics.pixel_size.value * (double)params->geometry.binning;
}

static inline const char *output_get_value_unit(const struct recon_params *params)
{
    return output_get_voxel_size(params) > 0 ? "1/cm" : "1/pixel";
}
