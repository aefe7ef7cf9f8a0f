#include "output/permissions.h"

#include "output/format/format_table.h"
#include "output/format/storage.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

constexpr mode_t OWNER_READ_WRITE = S_IRUSR | S_IWUSR;

/* The directory with the voxels; empty if they are in the file at `path`. */
static bool get_directory_path(const char *path, const struct output_shape *shape,
                               char directory[PATH_MAX], struct error *error)
{
    if (shape->format->data_directory_tag)
        return storage_get_sibling_path(path, shape->data_directory, directory, error);
    return path_format(directory, error, "%s",
                       output_format_is_directory(shape->format) ? path : "");
}

struct permissions permissions_read(const char *path, const struct manifest *manifest)
{
    const struct output_format *format = manifest->shape.format;
    char file[PATH_MAX], directory[PATH_MAX];
    struct error ignored;
    struct stat status;
    if (!format || !output_format_get_metadata_path(format, path, file, &ignored) ||
        stat(file, &status) != 0)
        return (struct permissions){};
    const mode_t mode = status.st_mode & ACCESSPERMS;
    const mode_t search_bits = (mode & (S_IRUSR | S_IRGRP | S_IROTH)) >> 2;
    struct permissions permissions = {true, mode, mode | search_bits | S_IRWXU, status.st_gid};
    if (get_directory_path(path, &manifest->shape, directory, &ignored) &&
        stat(directory, &status) == 0)
        permissions.directory_mode =
            status.st_mode &
            (output_format_is_directory(format) ? ACCESSPERMS : permissions.directory_mode);
    return permissions;
}

/* All bits of the owner, and of each other class that can read the voxels. */
static mode_t get_reader_mask(const struct permissions *permissions)
{
    const mode_t file = permissions->file_mode, directory = permissions->directory_mode;
    return S_IRWXU | (file & S_IRGRP && directory & S_IXGRP ? S_IRWXG : 0) |
           (file & S_IROTH && directory & S_IXOTH ? S_IRWXO : 0);
}

static bool set_mode(const char *path, mode_t mode, gid_t group, struct error *error)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return fail_errno(error, STATUS_FAILED, "cannot read the mode of %s", path);
    /* A different group gets no more access than other users had. */
    if (status.st_gid != group && lchown(path, (uid_t)-1, group) != 0)
        mode &= (mode_t)~S_IRWXG | (mode & S_IRWXO) << 3;
    return S_ISLNK(status.st_mode) || (status.st_mode & ACCESSPERMS) == mode ||
           chmod(path, mode | (status.st_mode & S_ISGID)) == 0 ||
           fail_errno(error, STATUS_FAILED, "cannot set mode %03o on %s", mode, path);
}

static bool set_entry_modes(const char *directory, mode_t mode, gid_t group, struct error *error)
{
    DIR *listing = opendir(directory);
    if (!listing)
        return fail_errno(error, STATUS_FAILED, "cannot list %s", directory);
    bool ok = true;
    char path[PATH_MAX];
    for (const struct dirent *entry; ok && (entry = readdir(listing));)
        ok = !output_format_is_known_file(entry->d_name) ||
             (path_format(path, error, "%s/%s", directory, entry->d_name) &&
              set_mode(path, mode, group, error));
    closedir(listing);
    return ok;
}

static bool create_private_file(const char *path, struct error *error)
{
    const int descriptor = open(path, O_RDONLY | O_CREAT | O_CLOEXEC, OWNER_READ_WRITE);
    return (descriptor >= 0 && close(descriptor) == 0) ||
           fail_errno(error, STATUS_FAILED, "cannot create %s", path);
}

bool permissions_apply(const struct permissions *permissions, const char *path,
                       const struct output_shape *shape, bool is_finished, struct error *error)
{
    if (!permissions->is_inherited)
        return true;
    char directory[PATH_MAX];
    if (!get_directory_path(path, shape, directory, error))
        return false;
    const gid_t group = permissions->group;
    const mode_t reader_mask = get_reader_mask(permissions);
    mode_t file_mode = permissions->file_mode, directory_mode = permissions->directory_mode;
    if (!directory[0])
        file_mode &= reader_mask;
    if (!is_finished) {
        file_mode |= OWNER_READ_WRITE;
        /* New files follow the umask, so their directory must protect them. */
        directory_mode = (directory_mode & reader_mask) | S_IRWXU;
    }
    if (!output_format_is_directory(shape->format) &&
        !(create_private_file(path, error) && set_mode(path, file_mode, group, error)))
        return false;
    if (!directory[0])
        return true;
    return (mkdir(directory, S_IRWXU) == 0 || errno == EEXIST ||
            fail_errno(error, STATUS_FAILED, "cannot create %s", directory)) &&
           set_entry_modes(directory, file_mode, group, error) &&
           set_mode(directory, directory_mode, group, error);
}

bool permissions_restrict_file(const struct permissions *permissions, const char *path, mode_t mode,
                               struct error *error)
{
    return !permissions->is_inherited ||
           set_mode(path, mode & get_reader_mask(permissions), permissions->group, error);
}
