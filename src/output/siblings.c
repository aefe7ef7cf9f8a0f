#include "output/siblings.h"

#include "base/file.h"
#include "image/canvas.h"
#include "output/format/storage.h"
#include "output/manifest.h"
#include "output/output_paths.h"

#include <dirent.h>
#include <string.h>
#include <unistd.h>

#define LONG_PREVIEW_SUFFIX ".preview.png"

typedef bool sibling_predicate(const char *sibling, const char *argument);

static bool has_matching_sibling(const char *path, sibling_predicate *matches, const char *argument)
{
    char directory[PATH_MAX], sibling[PATH_MAX];
    struct error ignored;
    path_get_directory(path, directory);
    DIR *listing = opendir(directory);
    if (!listing)
        return false;
    bool is_found = false;
    for (const struct dirent *entry; !is_found && (entry = readdir(listing));)
        is_found = strcmp(entry->d_name, path_get_basename(path)) != 0 &&
                   storage_get_sibling_path(path, entry->d_name, sibling, &ignored) &&
                   matches(sibling, argument);
    closedir(listing);
    return is_found;
}

static bool uses_data_directory(const char *path, const char *data_directory)
{
    struct manifest manifest;
    struct error ignored;
    const bool is_used = manifest_read(path, &manifest, &ignored) &&
                         strcmp(manifest.shape.data_directory, data_directory) == 0;
    manifest_clear(&manifest);
    return is_used;
}

bool siblings_use_data_directory(const char *path, const char *data_directory)
{
    return has_matching_sibling(path, uses_data_directory, data_directory);
}

/* scan_rec.png for scan_rec.h5. */
static bool get_short_preview_path(const char *path, char preview_path[PATH_MAX],
                                   struct error *error)
{
    /* In "scan_0.65um" the dot starts no extension. */
    const char *name = path_get_basename(path), *dot = strrchr(name, '.');
    const bool has_extension =
        dot && dot > name && !strchr("0123456789", dot[1]) && strcmp(dot, ".png") != 0;
    const int stem_length = (int)(has_extension ? (size_t)(dot - path) : strlen(path));
    return path_format(preview_path, error, "%.*s.png", stem_length, path);
}

static bool has_long_preview(const char *path)
{
    char preview_path[PATH_MAX];
    struct error ignored;
    return path_format(preview_path, &ignored, "%s" LONG_PREVIEW_SUFFIX, path) &&
           access(preview_path, F_OK) == 0 && canvas_may_replace(preview_path);
}

static bool owns_preview(const char *path, const char *preview_path)
{
    char candidate[PATH_MAX], resolved[PATH_MAX];
    struct error ignored;
    struct manifest manifest;
    /* A symbolic link is not an output: its target is. */
    if (!get_short_preview_path(path, candidate, &ignored) ||
        strcmp(candidate, preview_path) != 0 || output_path_is_partial(path) ||
        has_long_preview(path) || readlink(path, resolved, sizeof resolved) >= 0 ||
        !manifest_read(path, &manifest, &ignored) || !manifest.job_yaml)
        return false;
    struct job job;
    const bool is_owner =
        manifest.variant[0] || !manifest_parse_job(&manifest, &job, &ignored) || job.output.preview;
    manifest_clear(&manifest);
    return is_owner;
}

bool siblings_get_preview_path(const char *output_path, char preview_path[PATH_MAX],
                               struct error *error)
{
    struct output_paths paths;
    const char *path = paths.final;
    if (!output_paths_resolve(&paths, output_path, error) ||
        !get_short_preview_path(path, preview_path, error))
        return false;
    const bool needs_long_name =
        !canvas_may_replace(preview_path) || has_long_preview(path) ||
        (access(preview_path, F_OK) == 0 && has_matching_sibling(path, owns_preview, preview_path));
    if (needs_long_name && !path_format(preview_path, error, "%s" LONG_PREVIEW_SUFFIX, path))
        return false;
    return canvas_may_replace(preview_path) ||
           fail(error, STATUS_INVALID, "%s exists, and tomolith did not write it", preview_path);
}
