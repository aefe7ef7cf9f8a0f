/* File operations that the output formats and the commit protocol share. Local. */
#pragma once

#include "h5/write.h"
#include "output/output_shape.h"

/* `name` in the directory that contains `path`. */
bool storage_get_sibling_path(const char *path, const char *name, char sibling_path[PATH_MAX],
                              struct error *error);

/* A random name for a sibling of `path`: "scan_rec.h5.TAG-5f0c21d7". */
bool storage_generate_sibling_name(const char *path, const char *tag, char name[NAME_MAX + 1],
                                   struct error *error);

/* Whether `name` begins like those that storage_generate_sibling_name gives. */
bool storage_is_sibling_name(const char *path, const char *tag, const char *name);

/* Whether `name` is `prefix`, then digits and underscores, then `suffix`. */
bool storage_is_numbered_name(const char *name, const char *prefix, const char *suffix);

bool storage_is_empty_directory(const char *path);

struct h5_stack storage_get_stack(const struct output_shape *shape, size_t slice_count);

/* Creates an HDF5 file with only a reserved stack, which begins at `*data_offset`. */
bool storage_create_stack(const char *path, const char *dataset_name, const struct h5_stack *stack,
                          size_t *data_offset, struct error *error);

/* Fails if the file is missing or shorter than `min_bytes`. */
bool storage_check_size(const char *path, size_t min_bytes, struct error *error);

/* Starts asynchronous writeback, which shortens the next sync. */
void storage_start_writeback(int descriptor, size_t offset, size_t bytes);

typedef bool file_name_predicate(const char *name);

/* Removes the files that satisfy `is_removable` and begin with `prefix`. */
bool storage_remove_files(const char *directory, file_name_predicate *is_removable,
                          const char *prefix, struct error *error);

/* Removes a file, or a directory whose files all satisfy `is_removable`; never any other file in
 * it. `path` may be missing. */
bool storage_remove(const char *path, file_name_predicate *is_removable, struct error *error);
