/* Paths, complete transfers and durable renames. A descriptor's `path` is for messages. */
#pragma once

#include "base/error.h"

#include <limits.h>
#include <stddef.h>

/* Formats a path, and fails if it exceeds PATH_MAX. */
[[gnu::format(printf, 3, 4)]]
bool path_format(char path[PATH_MAX], struct error *error, const char *format, ...);

/* The last component, and what precedes it ("." for a bare name). */
const char *path_get_basename(const char *path);
void path_get_directory(const char *path, char directory[PATH_MAX]);

/* Both follow symbolic links. */
bool path_is_directory(const char *path);
bool path_is_regular_file(const char *path);

/* Reading past the end fails, and reports the file as truncated. */
bool file_read_at(int descriptor, const char *path, void *destination, size_t bytes, size_t offset,
                  struct error *error);
bool file_write_at(int descriptor, const char *path, const void *source, size_t bytes,
                   size_t offset, struct error *error);

/* A file's bytes and a terminating NUL, for free(). `bytes` may be nullptr. Reads pipes too. */
char *file_load(const char *path, size_t max_bytes, size_t *bytes, struct error *error);

/* Replaces a file atomically and durably: readers see the old content or the new. */
bool file_write_atomically(const char *path, const void *content, size_t bytes,
                           struct error *error);

/* Flushes a file's content, or a directory's entries, to stable storage. */
bool file_sync(const char *path, struct error *error);

/* Creates a directory and its missing parents. */
bool directory_create(const char *path, struct error *error);

/* Fails if fewer than `bytes` are free. `description`, such as "the volume", is for the message. */
bool directory_check_space(const char *directory, size_t bytes, const char *description,
                           struct error *error);
