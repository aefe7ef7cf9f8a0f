/* The files of a scan, the arrays in them, and the location of each frame. */
#pragma once

#include "h5/read_array.h"
#include "image/frame_file.h"
#include "scan/scan.h"

#include <sys/stat.h>

struct input_file {
    char *path;
    char *mask;            /* of a directory: the pattern that selects its frame files */
    struct stat status;    /* when it was first seen */
    uint64_t content_hash; /* of the sampled blocks, or of a directory's listing */
    size_t sample_count;   /* 0 if an earlier entry is the same file */
    int descriptor;        /* negative beyond the first few files, which are opened for each read */
};

enum dataset_access {
    ACCESS_PLAIN,     /* pread directly into the destination */
    ACCESS_SEEKING,   /* pread and decode only the blocks that hold the rows */
    ACCESS_FILTERED,  /* pread and decode whole chunks */
    ACCESS_LIBRARY,   /* H5Dread, one thread at a time; or assembled from tiles */
    ACCESS_FRAME_FILE /* frame_file_read */
};

/* An HDF5 dataset or a page of a frame file: (frame, row, column), or (row, frame, column). */
struct dataset {
    size_t file_index;
    char *name; /* of the dataset, or nullptr */
    struct h5_array *array;
    struct tile_index *tiles; /* of a virtual dataset that tiles.c assembles, or nullptr */
    enum dataset_access access;
    struct dtype dtype;
    bool is_sinogram_order;
    size_t shape[3], chunk[3];
    size_t offset; /* of contiguous pixels */

    /* Of a frame file. A stack of sinograms is the dataset of its first page, with shape[0] pages:
     * the others follow it in dataset_index.datasets. */
    struct frame_page page; /* its format is nullptr for a dataset */
    size_t index;           /* in dataset_index.datasets */
};

struct frame {
    const struct dataset *dataset; /* nullptr if it was never written */
    size_t index;
    double time;    /* position in the order of acquisition */
    double monitor; /* as scan.monitor_values */
};

struct frame_list {
    struct frame *frames;
    size_t count, row_count, column_count;
    struct dtype dtype;
    char name[512];    /* their origin, for messages */
    char storage[256]; /* for inspect */
};

struct dataset_index {
    struct input_file *files;
    struct dataset **datasets;
    size_t file_count, dataset_count;

    struct input_file *linked_files; /* all that HDF5 opened; may repeat entries of `files` */
    size_t linked_file_count;
    bool is_linked_file_missing; /* an allocation failed */
};

static inline size_t dataset_index_count_files(const struct dataset_index *dataset_index)
{
    return dataset_index->file_count + dataset_index->linked_file_count;
}

/* `index` runs through `files`, then `linked_files`. */
static inline struct input_file *dataset_index_get_file(const struct dataset_index *dataset_index,
                                                        size_t index)
{
    return index < dataset_index->file_count
               ? &dataset_index->files[index]
               : &dataset_index->linked_files[index - dataset_index->file_count];
}

static inline size_t dataset_get_frame_axis(const struct dataset *dataset)
{
    return dataset->is_sinogram_order ? 1 : 0;
}

static inline size_t dataset_get_row_axis(const struct dataset *dataset)
{
    return dataset->is_sinogram_order ? 0 : 1;
}

/* Whether reading a few rows of a chunk costs as much as reading all. */
static inline bool access_reads_whole_chunks(enum dataset_access access)
{
    return access > ACCESS_SEEKING;
}

/* Sets an empty list's frame size and type, or checks that they match. Also checks the limits. */
bool frame_list_accept(struct frame_list *list, size_t frame_count, size_t row_count,
                       size_t column_count, struct dtype dtype, struct error *error);
bool frame_list_add(struct frame_list *list, struct frame frame, struct error *error);

/* The most expensive access among the list's frames. */
enum dataset_access frame_list_get_access(const struct frame_list *list);

struct dtype_name {
    char text[32];
};
struct dtype_name dtype_get_name(struct dtype dtype);
