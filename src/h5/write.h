/* Builds an HDF5 file from one process. The first failure makes later calls do nothing, and
 * h5_writer_finish reports it. A name is "/path", or "/path@name" for an attribute of an existing
 * object. Missing groups along a path are created. */
#pragma once

#include "base/sizes.h"

struct h5_writer;

/* Replaces any file at `path`, which must outlive the writer. */
struct h5_writer *h5_writer_create(const char *path, struct error *error);

/* Adds to an existing file. */
struct h5_writer *h5_writer_reopen(const char *path, struct error *error);

/* Closes the file, without syncing it, and frees the writer. */
bool h5_writer_finish(struct h5_writer *writer, struct error *error);

void h5_put_text(struct h5_writer *writer, const char *name, const char *text);
void h5_put_texts(struct h5_writer *writer, const char *name, const char *const *texts,
                  size_t count);
void h5_put_number(struct h5_writer *writer, const char *name, double value);
void h5_put_numbers(struct h5_writer *writer, const char *name, const double *values, size_t count);
void h5_put_integer(struct h5_writer *writer, const char *name, int64_t value);
void h5_put_integers(struct h5_writer *writer, const char *name, const int64_t *values,
                     size_t count);

/* Creates the group if it is missing, and gives it a NeXus class. */
void h5_put_group(struct h5_writer *writer, const char *name, const char *nexus_class);

/* A hard link. */
void h5_put_link(struct h5_writer *writer, const char *name, const char *target);

enum h5_element { H5_ELEMENT_FLOAT32, H5_ELEMENT_UINT16, H5_ELEMENT_UINT8 };

/* A stack of images, in the host's byte order. */
struct h5_stack {
    enum h5_element element;
    size_t image_count, row_count, column_count;
};

/* Allocates a contiguous stack without filling it, and returns its offset in the file. Once
 * the writer is finished, any thread may pwrite there. */
size_t h5_reserve_stack(struct h5_writer *writer, const char *name, const struct h5_stack *stack);

/* Images first + i * stride of a virtual stack are source_first + i * source_stride of a source. */
struct h5_virtual_mapping {
    const char *file, *dataset; /* a relative file name starts at the virtual file's directory */
    size_t count, first, stride;
    size_t source_image_count, source_first, source_stride;
};

/* Fills in the index-th mapping. Its strings must stay valid only until the next call. */
typedef void h5_mapping_callback(void *user_data, size_t index, struct h5_virtual_mapping *mapping);

/* Mappings with a count of 0 are skipped. Where a source is missing, floats read as NaN. */
void h5_put_virtual_stack(struct h5_writer *writer, const char *name, const struct h5_stack *stack,
                          size_t mapping_count, h5_mapping_callback *get_mapping, void *user_data);
