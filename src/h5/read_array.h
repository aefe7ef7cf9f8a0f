/* Where and how a dataset of frames is stored, so that threads can read it without HDF5. */
#pragma once

#include "base/dtype.h"
#include "h5/read.h"
#include "h5/read_bitshuffle.h"
#include "h5/read_filters.h"

enum h5_storage {
    H5_STORAGE_CONTIGUOUS,
    H5_STORAGE_CHUNKED,
    H5_STORAGE_VIRTUAL,
    H5_STORAGE_OPAQUE /* only h5_array_read can read it */
};

/* Has three axes: a 2-D dataset gets a leading axis of length 1. */
struct h5_array {
    char *file; /* that contains it, after resolving links */
    size_t rank, shape[3];
    size_t chunk[3]; /* the shape, if it is not chunked */
    struct dtype dtype;
    unsigned char fill[8];
    enum h5_storage storage;
    bool is_unwritten; /* contiguous, and not allocated in the file */
    size_t offset;     /* if contiguous */
    struct h5_filters filters;

    int64_t dataset; /* 0 once the library is no longer needed */
    struct h5_chunk_entry *chunks;
    h5_block_index_slot *block_indices; /* for each chunk, if its filters can seek */
    size_t chunk_count;
};

/* Fails for a dataset that is not numeric, or that needs an unavailable filter. */
struct h5_array *h5_array_open(const struct h5_input *input, const char *path, struct error *error);
void h5_array_close(struct h5_array *array);

/* For an array that is read without h5_array_read, after its shape is validated. Unless there are
 * very many chunks, locates them all and closes the dataset. */
bool h5_array_build_index(struct h5_array *array, struct error *error);

/* The chunk that holds this element. Any thread; needs the lock only for one not yet located. */
struct h5_chunk h5_array_get_chunk(struct h5_array *array, const size_t element[3]);

h5_block_index_slot *h5_array_get_block_index(const struct h5_array *array,
                                              const size_t element[3]);

/* Reads a hyperslab in the array's dtype, through the library. */
bool h5_array_read(const struct h5_array *array, const size_t corner[3], const size_t shape[3],
                   void *destination, struct error *error);

/* Converts `count` pixels in place, as HDF5 does on reading. `buffer` must fit the larger type. */
bool h5_convert_pixels(struct dtype source, struct dtype destination, void *buffer, size_t count,
                       struct error *error);
