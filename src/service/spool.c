#include "service/spool.h"

#include "base/file.h"
#include "base/host.h"
#include "base/text.h"
#include "job/yaml_read.h"
#include "output/output_lock.h"
#include "service/directory.h"
#include "service/job_paths.h"
#include "service/queue.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* In RUNNING_DIRECTORY: how often the job there will have crashed if the service crashes now.
 * Absent, it means once, which saves a synced write at a job's first start. */
#define CRASHES_FILE ".crashes"
#define TEMPORARY_RESULT_FILE ".result"

constexpr int MAX_CRASHES = 3;

struct spool {
    const struct context *context;
    struct directory root, running;
    int lock;
    struct queue queue;
    bool has_searched_running;
    char name[NAME_MAX + 1];   /* of the current job, or empty */
    unsigned long crash_count; /* of that job so far */
};

static bool fail_already_served(const struct spool *spool, struct error *error)
{
    size_t bytes;
    char *holder = directory_read(&spool->running, LOCK_FILE, &bytes, error);
    error_set(error, STATUS_INVALID,
              "%s is already served by %s; stop that service, or use another spool",
              spool->root.path, holder ? holder : "another process");
    free(holder);
    return false;
}

static bool acquire_lock(struct spool *spool, struct error *error)
{
    char path[PATH_MAX], holder[320];
    if (!path_format(path, error, "%s/" LOCK_FILE, spool->running.path))
        return false;
    spool->lock = output_lock_acquire(spool->context, path, spool->root.path, error);
    if (spool->lock < 0)
        return directory_is_locked(&spool->running) ? fail_already_served(spool, error) : false;
    text_format(holder, sizeof holder, "process %d on %s", getpid(), host_get_name().text);
    return file_write_at(spool->lock, path, holder, strlen(holder) + 1, 0, error);
}

static bool prepare_subdirectory(const struct spool *spool, const char *name, struct error *error)
{
    struct directory directory;
    const bool ok = directory_open_owned(&directory, &spool->root, name, error);
    directory_close(&directory);
    return ok;
}

struct spool *spool_open(const struct context *context, const char *path, struct error *error)
{
    struct spool *spool = allocate_array(1, sizeof *spool, error);
    if (!spool)
        return nullptr;
    spool->context = context;
    spool->lock = spool->running.descriptor = -1;
    if (directory_open_spool(&spool->root, path, error) &&
        directory_open_owned(&spool->running, &spool->root, RUNNING_DIRECTORY, error) &&
        acquire_lock(spool, error) && prepare_subdirectory(spool, DONE_DIRECTORY, error) &&
        prepare_subdirectory(spool, FAILED_DIRECTORY, error))
        return spool;
    spool_close(spool);
    return nullptr;
}

void spool_close(struct spool *spool)
{
    if (!spool)
        return;
    if (spool->lock >= 0)
        close(spool->lock);
    queue_clear(&spool->queue);
    directory_close(&spool->running);
    directory_close(&spool->root);
    free(spool);
}

static unsigned long read_crash_count(const struct spool *spool)
{
    struct error ignored;
    size_t bytes = 0;
    char *text = directory_read(&spool->running, CRASHES_FILE, &bytes, &ignored);
    const unsigned long crash_count = text && bytes > 0 ? strtoul(text, nullptr, 10) : 1;
    free(text);
    return crash_count;
}

static bool write_crash_count(const struct spool *spool, unsigned long crash_count,
                              struct error *error)
{
    char text[32];
    text_format(text, sizeof text, "%lu\n", crash_count);
    return directory_write(&spool->running, CRASHES_FILE, text, error);
}

static bool acquire_interrupted_job(struct spool *spool, struct error *error)
{
    DIR *listing = opendir(spool->running.path);
    if (!listing)
        return fail_errno(error, STATUS_FAILED, "cannot list %s", spool->running.path);
    for (const struct dirent *file; !spool->name[0] && (file = readdir(listing));)
        if (queue_is_job_name(file->d_name))
            text_format(spool->name, sizeof spool->name, "%s", file->d_name);
    closedir(listing);
    spool->has_searched_running = !spool->name[0];
    if (spool->has_searched_running)
        return true;
    log_info(spool->context, "Resuming the interrupted job %s", spool->name);
    spool->crash_count = read_crash_count(spool);
    return write_crash_count(spool, spool->crash_count + 1, error);
}

static bool acquire_queued_job(struct spool *spool, struct error *error)
{
    if (!queue_get_next(&spool->queue, spool->root.descriptor, spool->root.path, spool->name,
                        error))
        return false;
    if (!spool->name[0])
        return true;
    spool->crash_count = 0;
    unlinkat(spool->running.descriptor, CRASHES_FILE, 0);
    /* Not fatal: it may be another user's file in a sticky directory. */
    struct error move_error;
    if (!directory_move(&spool->root, spool->name, &spool->running, spool->name, &move_error)) {
        log_warning(spool->context, "%s", move_error.message);
        spool->name[0] = '\0';
    }
    return true;
}

bool spool_acquire_job(struct spool *spool, struct error *error)
{
    if (!directory_contains(&spool->running, LOCK_FILE))
        return fail(error, STATUS_FAILED, "%s was removed or emptied; start the service again",
                    spool->running.path);
    if (!spool->has_searched_running && !acquire_interrupted_job(spool, error))
        return false;
    return spool->name[0] || acquire_queued_job(spool, error);
}

const char *spool_get_job_name(const struct spool *spool)
{
    return spool->name[0] ? spool->name : nullptr;
}

bool spool_load_job(const struct spool *spool, struct job *job, struct error *error)
{
    if (spool->crash_count >= MAX_CRASHES)
        return fail(error, STATUS_FAILED,
                    "the service crashed %lu times during this job; check its log, and submit the "
                    "job again to resume it",
                    spool->crash_count);
    char submitted_path[PATH_MAX]; /* its directory is the base of relative paths */
    size_t bytes;
    if (!path_format(submitted_path, error, "%s/%s", spool->root.path, spool->name))
        return false;
    char *yaml = directory_read(&spool->running, spool->name, &bytes, error);
    job_set_defaults(job);
    const bool ok = yaml && job_parse_yaml(job, yaml, bytes, submitted_path, error) &&
                    check_job_paths(job, error);
    free(yaml);
    return ok;
}

/* Only the lock's holder adds to the directory, so an unused name stays unused. */
static void choose_unused_names(const struct directory *directory, const char *preferred_name,
                                char job[NAME_MAX + 1], char result[NAME_MAX + 1])
{
    text_format(job, NAME_MAX + 1, "%s", preferred_name);
    while (format_result_name(job, result),
           directory_contains(directory, job) || directory_contains(directory, result))
        format_timestamped_job_name(preferred_name, queue_get_stem_length(preferred_name), job);
}

bool spool_finish_job(struct spool *spool, bool has_succeeded, const char *result,
                      struct error *error)
{
    struct directory target; /* reopened each time, since users delete old results */
    if (!directory_open_owned(&target, &spool->root,
                              has_succeeded ? DONE_DIRECTORY : FAILED_DIRECTORY, error))
        return false;
    char job_file[NAME_MAX + 1], result_file[NAME_MAX + 1];
    choose_unused_names(&target, spool->name, job_file, result_file);
    /* The result moves first: a crash in between repeats a job, but loses no result. */
    const bool ok =
        directory_write(&spool->running, TEMPORARY_RESULT_FILE, result, error) &&
        directory_move(&spool->running, TEMPORARY_RESULT_FILE, &target, result_file, error) &&
        directory_move(&spool->running, spool->name, &target, job_file, error) &&
        file_sync(target.path, error);
    directory_close(&target);
    if (ok)
        spool->name[0] = '\0';
    return ok;
}

bool spool_suspend_job(struct spool *spool, struct error *error)
{
    return !spool->name[0] || write_crash_count(spool, spool->crash_count, error);
}
