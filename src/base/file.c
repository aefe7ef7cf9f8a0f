#include "base/file.h"

#include "base/sizes.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

bool path_format(char path[PATH_MAX], struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(path, PATH_MAX, format, arguments);
    va_end(arguments);
    if (length >= PATH_MAX)
        return fail(error, STATUS_INVALID, "the path %.60s... is longer than %d bytes", path,
                    PATH_MAX - 1);
    return true;
}

const char *path_get_basename(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

void path_get_directory(const char *path, char directory[PATH_MAX])
{
    const int length = (int)(path_get_basename(path) - path);
    if (length == 0)
        text_format(directory, PATH_MAX, ".");
    else
        text_format(directory, PATH_MAX, "%.*s", length > 1 ? length - 1 : 1, path);
}

bool path_is_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool path_is_regular_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool file_read_at(int descriptor, const char *path, void *destination, size_t bytes, size_t offset,
                  struct error *error)
{
    for (size_t done_bytes = 0; done_bytes < bytes;) {
        const ssize_t read_bytes = pread(descriptor, (char *)destination + done_bytes,
                                         bytes - done_bytes, (off_t)(offset + done_bytes));
        if (read_bytes == 0)
            return fail(error, STATUS_INVALID, "%s is truncated: it ends before byte %zu", path,
                        offset + bytes);
        if (read_bytes < 0 && errno != EINTR)
            return fail_errno(error, STATUS_FAILED, "cannot read %s", path);
        done_bytes += read_bytes > 0 ? (size_t)read_bytes : 0;
    }
    return true;
}

bool file_write_at(int descriptor, const char *path, const void *source, size_t bytes,
                   size_t offset, struct error *error)
{
    for (size_t done_bytes = 0; done_bytes < bytes;) {
        const ssize_t written_bytes = pwrite(descriptor, (const char *)source + done_bytes,
                                             bytes - done_bytes, (off_t)(offset + done_bytes));
        if (written_bytes < 0 && errno != EINTR)
            return fail_errno(error, STATUS_FAILED, "cannot write %s", path);
        done_bytes += written_bytes > 0 ? (size_t)written_bytes : 0;
    }
    return true;
}

char *file_load(const char *path, size_t max_bytes, size_t *bytes, struct error *error)
{
    FILE *file = fopen(path, "rbe");
    if (!file) {
        error_set_errno(error, STATUS_INVALID, "cannot open %s", path);
        return nullptr;
    }
    char *content = allocate_array(max_bytes + 1, 1, error);
    const size_t read_bytes = content ? fread(content, 1, max_bytes + 1, file) : 0;
    bool ok = content != nullptr;
    if (ok && ferror(file))
        ok = fail_errno(error, STATUS_INVALID, "cannot read %s", path);
    if (ok && read_bytes > max_bytes)
        ok = fail(error, STATUS_INVALID, "%s is larger than the limit of %s", path,
                  format_bytes(max_bytes).text);
    fclose(file);
    if (!ok) {
        free(content);
        return nullptr;
    }
    if (bytes)
        *bytes = read_bytes;
    return content;
}

bool file_write_atomically(const char *path, const void *content, size_t bytes, struct error *error)
{
    char directory[PATH_MAX], temporary_path[PATH_MAX];
    uint64_t random_suffix = 0;
    path_get_directory(path, directory);
    if (getrandom(&random_suffix, sizeof random_suffix, 0) < 0)
        return fail_errno(error, STATUS_FAILED, "cannot name a temporary file for %s", path);
    if (!path_format(temporary_path, error, "%s/.tomolith-%016" PRIx64, directory, random_suffix))
        return false;
    const int descriptor = open(temporary_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return fail_errno(error, STATUS_FAILED, "cannot create %s", path);
    bool ok = file_write_at(descriptor, path, content, bytes, 0, error);
    if (ok && (fsync(descriptor) != 0 || rename(temporary_path, path) != 0))
        ok = fail_errno(error, STATUS_FAILED, "cannot write %s", path);
    close(descriptor);
    if (!ok)
        unlink(temporary_path);
    return ok && file_sync(directory, error);
}

bool file_sync(const char *path, struct error *error)
{
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    /* EINVAL: the file system does not support fsync on a directory. */
    bool ok = descriptor >= 0 && (fsync(descriptor) == 0 || errno == EINVAL);
    if (!ok)
        error_set_errno(error, STATUS_FAILED, "cannot sync %s", path);
    if (descriptor >= 0)
        close(descriptor);
    return ok;
}

bool directory_create(const char *path, struct error *error)
{
    char prefix[PATH_MAX];
    if (!path_format(prefix, error, "%s/", path))
        return false;
    for (char *slash = strchr(prefix + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(prefix, 0777) != 0 && errno != EEXIST)
            return fail_errno(error, STATUS_FAILED, "cannot create the directory %s", prefix);
        *slash = '/';
    }
    return true;
}

bool directory_check_space(const char *directory, size_t bytes, const char *description,
                           struct error *error)
{
    struct statvfs file_system;
    /* Some network file systems report nothing, and then writing will tell. */
    if (statvfs(directory, &file_system) != 0 || file_system.f_blocks == 0)
        return true;
    const size_t free_bytes = size_multiply(file_system.f_bavail, file_system.f_frsize);
    return bytes <= free_bytes ||
           fail(error, STATUS_FAILED,
                "%s needs %s, but only %s are free in %s; free some space or choose another "
                "directory",
                description, format_bytes(bytes).text, format_bytes(free_bytes).text, directory);
}
