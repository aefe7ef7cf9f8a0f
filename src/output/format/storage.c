#include "output/format/storage.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

static bool has_prefix(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

bool storage_get_sibling_path(const char *path, const char *name, char sibling_path[PATH_MAX],
                              struct error *error)
{
    return path_format(sibling_path, error, "%.*s%s", (int)(path_get_basename(path) - path), path,
                       name);
}

bool storage_generate_sibling_name(const char *path, const char *tag, char name[NAME_MAX + 1],
                                   struct error *error)
{
    uint32_t random_bits = 0;
    if (getrandom(&random_bits, sizeof random_bits, 0) < 0)
        return fail_errno(error, STATUS_FAILED, "cannot name a directory beside %s", path);
    text_format(name, NAME_MAX + 1, "%s.%s-%08" PRIx32, path_get_basename(path), tag, random_bits);
    return true;
}

bool storage_is_sibling_name(const char *path, const char *tag, const char *name)
{
    char prefix[NAME_MAX + 1];
    text_format(prefix, sizeof prefix, "%s.%s-", path_get_basename(path), tag);
    return has_prefix(name, prefix);
}

bool storage_is_numbered_name(const char *name, const char *prefix, const char *suffix)
{
    const size_t length = strlen(prefix);
    return has_prefix(name, prefix) &&
           strcmp(name + length + strspn(name + length, "0123456789_"), suffix) == 0;
}

bool storage_is_empty_directory(const char *path)
{
    DIR *listing = opendir(path);
    if (!listing)
        return false;
    const size_t dot_entry_count = 2;
    size_t entry_count = 0;
    while (entry_count <= dot_entry_count && readdir(listing))
        entry_count++;
    closedir(listing);
    return entry_count <= dot_entry_count;
}

struct h5_stack storage_get_stack(const struct output_shape *shape, size_t slice_count)
{
    const enum h5_element elements[] = {[VOXEL_FLOAT32] = H5_ELEMENT_FLOAT32,
                                        [VOXEL_UINT16] = H5_ELEMENT_UINT16,
                                        [VOXEL_UINT8] = H5_ELEMENT_UINT8};
    return (struct h5_stack){elements[shape->type], slice_count, shape->row_count,
                             shape->column_count};
}

bool storage_create_stack(const char *path, const char *dataset_name, const struct h5_stack *stack,
                          size_t *data_offset, struct error *error)
{
    struct h5_writer *writer = h5_writer_create(path, error);
    if (!writer)
        return false;
    *data_offset = h5_reserve_stack(writer, dataset_name, stack);
    return h5_writer_finish(writer, error);
}

bool storage_check_size(const char *path, size_t min_bytes, struct error *error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return fail_errno(error, STATUS_INVALID, "%s", path);
    return (size_t)status.st_size >= min_bytes ||
           fail(error, STATUS_INVALID, "%s is truncated", path);
}

void storage_start_writeback(int descriptor, size_t offset, size_t bytes)
{
    /* Only a hint: the next sync reports any failure. */
    sync_file_range(descriptor, (off_t)offset, (off_t)bytes, SYNC_FILE_RANGE_WRITE);
}

bool storage_remove_files(const char *directory, file_name_predicate *is_removable,
                          const char *prefix, struct error *error)
{
    DIR *listing = opendir(directory);
    if (!listing)
        return errno == ENOENT || fail_errno(error, STATUS_FAILED, "cannot list %s", directory);
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(listing));)
        if (is_removable(entry->d_name) && has_prefix(entry->d_name, prefix) &&
            /* NOLINTNEXTLINE(clang-analyzer-unix.StdCLibraryFunctions): the listing is open */
            unlinkat(dirfd(listing), entry->d_name, 0) != 0 && errno != ENOENT)
            ok = fail_errno(error, STATUS_FAILED, "cannot remove %s/%s", directory, entry->d_name);
    closedir(listing);
    return ok;
}

bool storage_remove(const char *path, file_name_predicate *is_removable, struct error *error)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return true;
    const bool is_directory = S_ISDIR(status.st_mode);
    if (is_directory && !storage_remove_files(path, is_removable, "", error))
        return false;
    return (is_directory ? rmdir(path) : unlink(path)) == 0 ||
           fail_errno(error, STATUS_FAILED, "cannot remove %s", path);
}
