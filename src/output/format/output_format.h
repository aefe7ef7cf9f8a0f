/* The interface of an output format. To add a format, define one and list it in format_table.c. */
#pragma once

#include "base/context.h"
#include "base/file.h"
#include "output/output_shape.h"
#include "output/output_types.h"

#define OUTPUT_DATASET_NAME "/entry/data/data"

/* The partial output that this run writes. */
struct output_target {
    const struct context *context;
    const char *path;
    struct output_plan plan;
    struct output_shape shape;
};

/* Part of the checkpoint log's format. All zero for a slice recorded without a checksum. */
struct slice_checksum {
    uint64_t offset;         /* of the voxels in the slice's file */
    uint64_t min_file_bytes; /* below which the slice cannot be read */
    uint64_t hash;
};

struct output_format {
    const char *name; /* stored in the manifest */
    bool (*is_selected)(const struct job_output *options);

    /* nullptr if the output is an HDF5 file. Otherwise the output is a directory, and this is the
     * HDF5 file in it that receives the metadata. */
    const char *metadata_name;

    /* Whether the file with the metadata has OUTPUT_DATASET_NAME. */
    bool has_dataset;

    /* nullptr, or the voxels are in shape.data_directory, which is OUTPUT.TAG-xxxxxxxx. */
    const char *data_directory_tag;

    /* Whether the format writes a file of this name in its directory; nullptr if it has none. */
    bool (*is_own_file)(const char *name);

    /* Rank 0. Optional: without it, all earlier segments are dropped. Drops those that are not
     * needed to locate the slices before `first_slice`, and leaves room for one more. */
    bool (*trim_segments)(struct output_shape *shape, size_t first_slice, struct error *error);

    /* Rank 0. Creates the partial output with its HDF5 file, and may set shape.data_offset. When
     * resuming, restores a consistent state wherever the job was killed; the checkpoint log had
     * `logged_segment_count` segments. */
    bool (*prepare)(struct output_target *target, size_t logged_segment_count, struct error *error);

    /* Every rank, afterwards. `*state` is for the calls below, and is closed even on failure. */
    bool (*open)(const struct output_target *target, void **state, struct error *error);

    /* A format has one of these: the first is collective, the second is called from many threads.
     * Both set the offset and min_file_bytes in each slice's checksum. */
    bool (*write_slab)(void *state, const struct slab *slab, struct slice_checksum *checksums,
                       struct error *error);
    bool (*write_slice)(void *state, size_t slice, const void *voxels,
                        struct slice_checksum *checksum, struct error *error);

    /* Any thread, while later slices are written. Syncs those of `slices` that this rank wrote. */
    bool (*sync)(void *state, struct range slices, struct error *error);

    /* Every rank. */
    bool (*close)(void *state, struct error *error);

    /* The file that contains `slice` of the output at `path`. */
    bool (*get_slice_path)(const char *path, const struct output_shape *shape, size_t slice,
                           char slice_path[PATH_MAX], struct error *error);

    /* Fails if a file of the first `slice_count` slices is missing or too short. */
    bool (*check_files)(const char *path, const struct output_shape *shape, size_t slice_count,
                        struct error *error);
};

static inline bool output_format_is_directory(const struct output_format *format)
{
    return format->metadata_name != nullptr;
}

/* The HDF5 file with the metadata of the output at `path`. */
static inline bool output_format_get_metadata_path(const struct output_format *format,
                                                   const char *path, char metadata_path[PATH_MAX],
                                                   struct error *error)
{
    return output_format_is_directory(format)
               ? path_format(metadata_path, error, "%s/%s", path, format->metadata_name)
               : path_format(metadata_path, error, "%s", path);
}
