#include "output/output_lock.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* A launcher takes a second or two to terminate the other ranks of a killed job. */
constexpr double LOCK_TIMEOUT_SECONDS = 3;
constexpr double RETRY_INTERVAL_SECONDS = 0.02;

/* A length of 0 extends to the end of the file. */
static bool set_lock(int descriptor, short type, size_t offset, size_t length)
{
    const struct flock lock = {
        .l_type = type, .l_whence = SEEK_SET, .l_start = (off_t)offset, .l_len = (off_t)length};
    return fcntl(descriptor, F_OFD_SETLK, &lock) == 0;
}

bool output_lock_is_current(int descriptor, const char *path)
{
    struct stat opened, named;
    return fstat(descriptor, &opened) == 0 && stat(path, &named) == 0 &&
           opened.st_ino == named.st_ino;
}

int output_lock_acquire(const struct context *context, const char *lock_path,
                        const char *output_path, struct error *error)
{
    for (const double start = clock_get_seconds();
         clock_get_seconds() - start < LOCK_TIMEOUT_SECONDS;) {
        const int descriptor = open(lock_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
        if (descriptor < 0) {
            error_set_errno(error, STATUS_INVALID, "output.file: cannot create %s", lock_path);
            return -1;
        }
        const bool is_locked = set_lock(descriptor, F_WRLCK, 0, 0);
        if (!is_locked && errno != EAGAIN && errno != EACCES) {
            log_warning(context, "the file system of %s has no locks: do not run two jobs for it",
                        output_path);
            return descriptor;
        }
        /* The job that held the lock may have removed the file. */
        if (is_locked && output_lock_is_current(descriptor, lock_path)) {
            set_lock(descriptor, F_UNLCK, 1, 0);
            return descriptor;
        }
        close(descriptor);
        clock_sleep(RETRY_INTERVAL_SECONDS);
    }
    error_set(error, STATUS_INVALID,
              "another job is writing %s; wait for it, or choose another output.file", output_path);
    return -1;
}

int output_lock_join(const char *lock_path, size_t rank, struct error *error)
{
    const int descriptor = open(lock_path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor < 0)
        error_set_errno(error, STATUS_FAILED,
                        "the output must be on a file system that all ranks share: cannot open %s",
                        lock_path);
    else
        set_lock(descriptor, F_WRLCK, rank, 1); /* rank 0 has warned if there are no locks */
    return descriptor;
}
