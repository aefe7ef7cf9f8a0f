#include "output/commit.h"

#include "base/text.h"
#include "output/format/format_table.h"
#include "output/format/storage.h"
#include "output/siblings.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* Neither a mount point nor the working directory should be replaced. */
static bool check_movable(const char *path, struct error *error)
{
    char parent_path[PATH_MAX];
    struct stat status, parent, working;
    path_get_directory(path, parent_path);
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode) || stat(parent_path, &parent) != 0)
        return true;
    const bool is_working_directory = stat(".", &working) == 0 && working.st_dev == status.st_dev &&
                                      working.st_ino == status.st_ino;
    return (status.st_dev == parent.st_dev && !is_working_directory) ||
           fail(error, STATUS_INVALID, "output.file: %s is %s; name a directory inside it", path,
                is_working_directory ? "the working directory" : "a mount point");
}

static bool check_no_foreign_files(const char *directory, struct error *error)
{
    DIR *listing = opendir(directory);
    if (!listing)
        return fail_errno(error, STATUS_INVALID, "cannot list %s", directory);
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(listing));)
        if (!output_format_is_known_file(entry->d_name) && strcmp(entry->d_name, ".") != 0 &&
            strcmp(entry->d_name, "..") != 0)
            ok = fail(error, STATUS_INVALID, "tomolith did not write %s/%s", directory,
                      entry->d_name);
    closedir(listing);
    return ok;
}

static bool refuse_replacement(const char *path, const char *advice, struct error *error)
{
    const struct error cause = *error;
    return fail(error, STATUS_INVALID, "%s exists and is not replaced: %s; %s", path, cause.message,
                advice);
}

static bool requests_directory(const struct output_request *request)
{
    return output_format_is_directory(output_format_select(&request->job->output));
}

bool commit_check_destination(const char *path, const struct output_request *request,
                              struct manifest *existing, bool *is_complete, struct error *error)
{
    static const char MOVE_ADVICE[] = "move it, or choose another output.file";
    const struct output_shape *shape = &existing->shape;
    *is_complete = false;
    if (!manifest_read(path, existing, error))
        return refuse_replacement(path, MOVE_ADVICE, error);
    if (!shape->format && !requests_directory(request) && storage_is_empty_directory(path))
        return fail(error, STATUS_INVALID, "output.file: %s is a directory; name a file in it",
                    path);
    if (shape->format) {
        *is_complete = manifest_matches_request(existing, request, error) &&
                       shape->format->check_files(path, shape, shape->slice_count, error);
        if (*is_complete)
            return true;
        if (!request->job->output.overwrite)
            return refuse_replacement(path, "set output.overwrite, or choose another output.file",
                                      error);
        if (output_format_is_directory(shape->format) && !check_no_foreign_files(path, error))
            return refuse_replacement(path, MOVE_ADVICE, error);
    }
    return check_movable(path, error);
}

void commit_remove_replaced(const struct context *context, const char *path,
                            const char *used_directory, const struct checkpoint_log *log)
{
    const char *name = log->replaced_directory;
    char directory[PATH_MAX];
    struct error error;
    if (!name[0] || strcmp(name, used_directory) == 0)
        return;
    if (siblings_use_data_directory(path, name))
        log_info(context, "%s is kept: a copy of the replaced output uses it.", name);
    else if (!storage_get_sibling_path(path, name, directory, &error) ||
             !storage_remove(directory, output_format_is_known_file, &error))
        log_warning(context, "%s", error.message);
}

/* Empty if there is none. A file that was copied to `path` shares the original's directory. */
static const char *get_owned_directory(const char *path, const struct output_shape *shape)
{
    const char *tag = shape->format->data_directory_tag;
    return tag && storage_is_sibling_name(path, tag, shape->data_directory) ? shape->data_directory
                                                                            : "";
}

/* A rename replaces a file with a file, and an empty directory with a directory, but nothing else.
 */
static bool prepare_destination(const char *path, const struct output_shape *existing,
                                bool is_for_directory, struct checkpoint_log *log,
                                struct error *error)
{
    const bool was_directory = existing->format && output_format_is_directory(existing->format);
    char replaced_name[NAME_MAX + 1], replaced_path[PATH_MAX];
    text_format(replaced_name, sizeof replaced_name, "%s",
                existing->format ? get_owned_directory(path, existing) : log->replaced_directory);
    if (was_directory && !(storage_generate_sibling_name(path, "replaced", replaced_name, error) &&
                           storage_get_sibling_path(path, replaced_name, replaced_path, error)))
        return false;
    if (!checkpoint_log_add_commit(log, replaced_name, error))
        return false;
    if (was_directory)
        return rename(path, replaced_path) == 0 ||
               fail_errno(error, STATUS_FAILED, "cannot move %s", path);
    return !(existing->format && is_for_directory) ||
           storage_remove(path, output_format_is_known_file, error);
}

bool commit_partial_output(const struct context *context, const struct output_paths *paths,
                           const struct output_request *request, struct checkpoint_log *log,
                           struct error *error)
{
    /* The destination may have changed while the job ran. */
    struct manifest existing;
    bool is_complete;
    const bool ok =
        commit_check_destination(paths->final, request, &existing, &is_complete, error) &&
        prepare_destination(paths->final, &existing.shape, requests_directory(request), log, error);
    manifest_clear(&existing);
    if (!ok)
        return false;
    if (rename(paths->partial, paths->final) != 0)
        return fail_errno(error, STATUS_FAILED, "cannot rename %s to %s", paths->partial,
                          paths->final);
    char directory[PATH_MAX];
    path_get_directory(paths->final, directory);
    if (!file_sync(directory, error))
        return false;
    commit_remove_replaced(context, paths->final, "", log);
    return true;
}
