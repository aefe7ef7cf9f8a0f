#include "output/output_paths.h"

#include "base/file.h"

#include <stdlib.h>
#include <string.h>

#define PARTIAL_SUFFIX ".partial"

/* Leaves room for the suffixes that this program and MPI-IO append. */
constexpr int MAX_NAME_BYTES = 200;

bool output_paths_resolve(struct output_paths *paths, const char *path, struct error *error)
{
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    if (!realpath(path, paths->final) &&
        !path_format(paths->final, error, "%.*s", (int)length, path))
        return false;
    if (strlen(path_get_basename(paths->final)) > MAX_NAME_BYTES)
        return fail(error, STATUS_INVALID, "output.file: the name of %s is longer than %d bytes",
                    path, MAX_NAME_BYTES);
    return path_format(paths->partial, error, "%s" PARTIAL_SUFFIX, paths->final) &&
           path_format(paths->checkpoint_log, error, "%s.progress", paths->final);
}

bool output_path_is_partial(const char *path)
{
    const char *suffix = strrchr(path, '.');
    return suffix && strcmp(suffix, PARTIAL_SUFFIX) == 0;
}
