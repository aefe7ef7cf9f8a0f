#include "service/directory.h"

#include "base/file.h"
#include "base/sizes.h"
#include "base/text.h"
#include "job/job.h"
#include "service/queue.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

constexpr size_t MAX_STEM_BYTES = 200;

bool directory_open_spool(struct directory *spool, const char *path, struct error *error)
{
    spool->descriptor = -1;
    if (!directory_create(path, error))
        return false;
    if (realpath(path, spool->path))
        spool->descriptor = open(spool->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return spool->descriptor >= 0 ||
           fail_errno(error, STATUS_INVALID, "cannot open the spool directory %s", path);
}

bool directory_open_owned(struct directory *directory, const struct directory *spool,
                          const char *name, struct error *error)
{
    directory->descriptor = -1;
    if (!path_format(directory->path, error, "%s/%s", spool->path, name))
        return false;
    if (mkdirat(spool->descriptor, name, 0755) != 0 && errno != EEXIST)
        return fail_errno(error, STATUS_FAILED, "cannot create the directory %s", directory->path);
    directory->descriptor =
        openat(spool->descriptor, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory->descriptor < 0)
        return fail_errno(error, STATUS_INVALID, "%s must be a directory, not a link",
                          directory->path);
    struct stat status;
    if (fstat(directory->descriptor, &status) == 0 && status.st_uid == geteuid())
        return true;
    directory_close(directory);
    return fail(error, STATUS_INVALID,
                "%s belongs to another user, and a spool serves only one; use a spool of your own",
                directory->path);
}

void directory_close(struct directory *directory)
{
    if (directory->descriptor >= 0)
        close(directory->descriptor);
    directory->descriptor = -1;
}

bool directory_contains(const struct directory *directory, const char *name)
{
    /* Opening the directory makes NFS revalidate its cache. */
    const int reopened = openat(directory->descriptor, ".", O_RDONLY | O_CLOEXEC);
    if (reopened >= 0)
        close(reopened);
    struct stat status;
    return fstatat(directory->descriptor, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

bool directory_is_locked(const struct directory *running)
{
    struct flock lock = {.l_type = F_RDLCK};
    const int file_descriptor = openat(running->descriptor, LOCK_FILE, O_RDONLY | O_CLOEXEC);
    if (file_descriptor < 0)
        return false;
    const bool is_locked =
        fcntl(file_descriptor, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
    close(file_descriptor);
    return is_locked;
}

static bool check_trusted(const struct stat *status, const char *name, struct error *error)
{
    if (!S_ISREG(status->st_mode))
        return fail(
            error, STATUS_INVALID,
            "%s is a link, pipe or other special file, not a regular file; use tomolith submit",
            name);
    if (status->st_uid != geteuid())
        return fail(error, STATUS_INVALID,
                    "%s is owned by user %u; this service runs only the jobs of its own user, %u",
                    name, status->st_uid, geteuid());
    if (status->st_mode & S_IWOTH)
        return fail(error, STATUS_INVALID,
                    "any user may write to %s; use chmod o-w or tomolith submit", name);
    if ((size_t)status->st_size > JOB_MAX_BYTES)
        return fail(error, STATUS_INVALID, "%s is larger than the limit of %s", name,
                    format_bytes(JOB_MAX_BYTES).text);
    return true;
}

static char *read_trusted(int file_descriptor, const char *name, size_t *bytes, struct error *error)
{
    struct stat status;
    if (file_descriptor < 0 || fstat(file_descriptor, &status) != 0) {
        error_set_errno(error, STATUS_INVALID, "cannot open %s", name);
        return nullptr;
    }
    *bytes = (size_t)status.st_size;
    char *content =
        check_trusted(&status, name, error) ? allocate_array(*bytes + 1, 1, error) : nullptr;
    if (content && file_read_at(file_descriptor, name, content, *bytes, 0, error))
        return content;
    free(content);
    return nullptr;
}

char *directory_read(const struct directory *directory, const char *name, size_t *bytes,
                     struct error *error)
{
    /* Checks before opening, since opening a pipe or a device has side effects. */
    struct stat status;
    if (fstatat(directory->descriptor, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        !check_trusted(&status, name, error))
        return nullptr;
    const int file_descriptor =
        openat(directory->descriptor, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    char *content = read_trusted(file_descriptor, name, bytes, error);
    if (file_descriptor >= 0)
        close(file_descriptor);
    return content;
}

bool directory_write(const struct directory *directory, const char *name, const char *text,
                     struct error *error)
{
    char path[PATH_MAX];
    if (!path_format(path, error, "%s/%s", directory->path, name))
        return false;
    unlinkat(directory->descriptor, name, 0);
    const int file_descriptor =
        openat(directory->descriptor, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (file_descriptor < 0)
        return fail_errno(error, STATUS_FAILED, "cannot create %s", path);
    const bool ok =
        file_write_at(file_descriptor, path, text, strlen(text), 0, error) &&
        (fsync(file_descriptor) == 0 || fail_errno(error, STATUS_FAILED, "cannot write %s", path));
    close(file_descriptor);
    if (!ok)
        unlinkat(directory->descriptor, name, 0);
    return ok;
}

bool directory_move(const struct directory *source, const char *name,
                    const struct directory *destination, const char *new_name, struct error *error)
{
    return renameat(source->descriptor, name, destination->descriptor, new_name) == 0 ||
           fail_errno(error, STATUS_FAILED, "cannot move %s/%s to %s", source->path, name,
                      destination->path);
}

void format_result_name(const char *job_name, char name[NAME_MAX + 1])
{
    text_format(name, NAME_MAX + 1, "%.*s" RESULT_SUFFIX, (int)queue_get_stem_length(job_name),
                job_name);
}

void format_timestamped_job_name(const char *stem, size_t stem_bytes, char name[NAME_MAX + 1])
{
    struct timespec now;
    struct tm calendar;
    char time[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(time, sizeof time, "%Y%m%dT%H%M%S", gmtime_r(&now.tv_sec, &calendar));
    size_t prefix_bytes = size_min(stem_bytes, MAX_STEM_BYTES);
    while (prefix_bytes > 0 &&
           ((unsigned char)stem[prefix_bytes] & 0xC0) == 0x80) /* within a UTF-8 character */
        prefix_bytes--;
    text_format(name, NAME_MAX + 1, "%.*s-%s.%06ld" JOB_SUFFIX, (int)prefix_bytes, stem, time,
                now.tv_nsec / 1000);
}
