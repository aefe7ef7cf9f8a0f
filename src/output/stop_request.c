#include "output/stop_request.h"

#include "base/clock.h"
#include "base/file.h"
#include "output/output_paths.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr double POLL_INTERVAL_SECONDS = 0.1;

enum lock_state { LOCK_FREE, LOCK_HELD, LOCK_UNSUPPORTED };

static bool resolve_paths(const char *output_path, struct output_paths *paths,
                          char request_path[PATH_MAX], struct error *error)
{
    return output_paths_resolve(paths, output_path, error) &&
           path_format(request_path, error, "%s.stop", paths->final);
}

/* A file with content belongs to the user, and is neither a request nor removed. */
static bool stat_request(const char *request_path, struct stat *status)
{
    return lstat(request_path, status) == 0 && S_ISREG(status->st_mode) && status->st_size == 0;
}

bool stop_monitor_init(struct stop_monitor *monitor, const char *output_path, struct error *error)
{
    struct output_paths paths;
    struct stat status;
    *monitor = (struct stop_monitor){};
    if (!resolve_paths(output_path, &paths, monitor->request_path, error))
        return false;
    if (stat_request(monitor->request_path, &status))
        monitor->stale_mtime = status.st_mtim;
    return true;
}

bool stop_monitor_poll(const struct context *context, const struct stop_monitor *monitor)
{
    struct stat status;
    if (!*monitor->request_path || !stat_request(monitor->request_path, &status))
        return false;
    unlink(monitor->request_path);
    if (status.st_mtim.tv_sec == monitor->stale_mtime.tv_sec &&
        status.st_mtim.tv_nsec == monitor->stale_mtime.tv_nsec)
        return false;
    /* scripts/tomolith-slurm-job matches this line, and then does not requeue the job. */
    log_info(context, "Stop requested by 'tomolith stop'.");
    return true;
}

/* Each rank of a running job holds a write lock on one byte of the checkpoint log. */
static enum lock_state get_lock_state(int log_descriptor)
{
    struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
    if (fcntl(log_descriptor, F_OFD_GETLK, &lock) != 0)
        return LOCK_UNSUPPORTED;
    return lock.l_type == F_UNLCK ? LOCK_FREE : LOCK_HELD;
}

/* Creates the request, or renews its modification time. The job may remove it at any moment. */
static bool write_request(const char *request_path, struct error *error)
{
    const int descriptor =
        open(request_path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return fail_errno(error, STATUS_FAILED, "cannot create the stop request %s", request_path);
    struct stat status;
    bool ok = true;
    if (fstat(descriptor, &status) == 0 && (!S_ISREG(status.st_mode) || status.st_size > 0))
        ok = fail(error, STATUS_INVALID, "%s exists and is not a stop request: rename it",
                  request_path);
    else if (futimens(descriptor, nullptr) != 0 && errno != ESTALE)
        ok = fail_errno(error, STATUS_FAILED, "cannot renew the stop request %s", request_path);
    close(descriptor);
    return ok;
}

/* Renews the request on each poll, since a job that is still starting treats it as stale. */
static bool request_until_unlocked(int log_descriptor, const char *request_path,
                                   struct error *error)
{
    do {
        if (!write_request(request_path, error))
            return false;
        clock_sleep(POLL_INTERVAL_SECONDS);
    } while (get_lock_state(log_descriptor) == LOCK_HELD);
    unlink(request_path);
    return true;
}

static bool fail_without_job(const char *output_path, const struct output_paths *paths,
                             struct error *error)
{
    const char *state = access(paths->partial, F_OK) == 0 ? "its job has already stopped"
                        : access(paths->final, F_OK) == 0
                            ? "it exists, and has no partial output"
                            : "it does not exist; give the job's output.file";
    return fail(error, STATUS_INVALID, "no job is writing %s: %s", output_path, state);
}

bool stop_request_send(const char *output_path, enum stop_result *result, struct error *error)
{
    struct output_paths paths;
    char request_path[PATH_MAX];
    if (!resolve_paths(output_path, &paths, request_path, error))
        return false;
    const int descriptor = open(paths.checkpoint_log, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return errno == ENOENT
                   ? fail_without_job(output_path, &paths, error)
                   : fail_errno(error, STATUS_FAILED, "cannot open %s", paths.checkpoint_log);
    const enum lock_state state = get_lock_state(descriptor);
    const bool ok = state == LOCK_FREE   ? fail_without_job(output_path, &paths, error)
                    : state == LOCK_HELD ? request_until_unlocked(descriptor, request_path, error)
                                         : write_request(request_path, error);
    close(descriptor);
    const bool is_complete = access(paths.final, F_OK) == 0 && access(paths.partial, F_OK) != 0;
    *result = state == LOCK_UNSUPPORTED ? STOP_UNCONFIRMED
              : is_complete             ? STOP_JOB_COMPLETED
                                        : STOP_JOB_INTERRUPTED;
    return ok;
}
