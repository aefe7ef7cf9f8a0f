/* Opens input files, and reads their small datasets and attributes. Paths are absolute. */
#pragma once

#include "base/error.h"

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

constexpr int H5_TEXT_BYTES = 128;
constexpr int H5_MAX_VALUES = 1 << 22;

struct h5_input {
    int64_t handle; /* 0 when closed */
    char path[PATH_MAX];
};

/* Whether the file has the HDF5 signature. */
bool h5_is_file(const char *path);

bool h5_input_open(struct h5_input *input, const char *path, struct error *error);
void h5_input_close(struct h5_input *input);

/* Whether the link exists, even if it is dangling. */
bool h5_input_has_link(const struct h5_input *input, const char *path);

bool h5_input_is_group(const struct h5_input *input, const char *path);

/* Fails, naming the link's target, if the link `path` exists but cannot be resolved. */
bool h5_input_check_link(const struct h5_input *input, const char *path, struct error *error);

/* Calls `on_match` with the path of each link whose name matches the shell pattern, at any
 * depth. */
bool h5_input_find_links(const struct h5_input *input, const char *name,
                         bool (*on_match)(void *user_data, const char *path, struct error *error),
                         void *user_data, struct error *error);

struct h5_numbers {
    double *values; /* for free() */
    size_t count;
    char file[PATH_MAX]; /* that contains them, after resolving links */
};

/* Integers, floats or booleans of any shape. */
bool h5_input_read_numbers(const struct h5_input *input, const char *path,
                           struct h5_numbers *numbers, struct error *error);

struct h5_text {
    char text[H5_TEXT_BYTES];
};

/* A dataset of strings, each truncated to H5_TEXT_BYTES, for free(). nullptr if it is absent or
 * holds no text. */
struct h5_text *h5_input_read_texts(const struct h5_input *input, const char *path, size_t *count);

/* The first string of a dataset; empty if there is none. */
struct h5_text h5_input_read_text(const struct h5_input *input, const char *path);

/* One variable-length string in full, for free(). nullptr if the dataset is anything else. */
char *h5_input_read_full_text(const struct h5_input *input, const char *path);

/* Empty if absent. Several strings are joined by colons, and a number is printed. */
struct h5_text h5_input_read_attribute(const struct h5_input *input, const char *path,
                                       const char *name);

/* For src/h5, under the lock: a dataset, or a negative handle and an error naming any broken
 * link. */
int64_t h5_input_open_dataset(const struct h5_input *input, const char *path, char file[PATH_MAX],
                              struct error *error);
