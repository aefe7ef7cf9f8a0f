/* Creates and releases the files and datasets of a struct dataset_index. */
#pragma once

#include "input/dataset.h"

/* Makes a file part of the scan's identity. `file_index` may be nullptr. */
bool dataset_index_add_file(struct dataset_index *dataset_index, const char *path,
                            size_t *file_index, struct error *error);

/* Likewise the names of the frame files in a directory that match `mask`: see listing_add. */
bool dataset_index_add_directory(struct dataset_index *dataset_index, const char *path,
                                 const char *mask, struct error *error);

/* Appends a zeroed dataset in the file at `path`. */
struct dataset *dataset_index_add_dataset(struct dataset_index *dataset_index, const char *path,
                                          struct error *error);
void dataset_index_release(struct dataset_index *dataset_index);

/* Whether `path` is one of the files, or a directory that contains one. */ bool
dataset_index_contains_path(const struct dataset_index *dataset_index, const char *path);
