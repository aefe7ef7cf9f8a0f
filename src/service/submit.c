#include "service/submit.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/host.h"
#include "base/text.h"
#include "job/yaml_write.h"
#include "service/directory.h"
#include "service/job_paths.h"
#include "service/queue.h"
#include "service/result.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

constexpr double MIN_POLL_SECONDS = 0.004;
constexpr double MAX_POLL_SECONDS = 0.25;

/* Starts with the scan's name, for readable listings; the host name and PID make it unique. */
static void format_job_name(const struct job *job, char name[NAME_MAX + 1])
{
    char stem[NAME_MAX + 1];
    const char *scan = path_get_basename(job->input.file);
    text_format(stem, sizeof stem, "%.*s-%.*s-%d", (int)size_min(strcspn(scan, "."), 100), scan,
                (int)strcspn(host_get_name().text, "."), host_get_name().text, getpid());
    for (char *character = stem; *character; character++)
        if (!isalnum((unsigned char)*character) && (*character != '-' || character == stem))
            *character = '_';
    format_timestamped_job_name(stem, strlen(stem), name);
}

static bool enqueue_job(const struct directory *spool, const struct job *job, const char *name,
                        struct error *error)
{
    char temporary_name[NAME_MAX + 1];
    text_format(temporary_name, sizeof temporary_name, ".%s", name);
    char *yaml = job_to_yaml(job, error), *content = nullptr;
    if (!yaml)
        return false;
    const int bytes = asprintf(&content, "%s" QUEUE_TRAILER_FORMAT, yaml, name);
    free(yaml);
    if (bytes < 0)
        return fail(error, STATUS_FAILED, "out of memory for the job");
    const bool ok = directory_write(spool, temporary_name, content, error) &&
                    directory_move(spool, temporary_name, spool, name, error) &&
                    file_sync(spool->path, error);
    free(content);
    return ok;
}

static void wait_until_finished(const struct directory *spool, const struct directory *running,
                                const char *name)
{
    const double start_time = clock_get_seconds();
    /* Checks in the order in which the job moves, so that a concurrent move is not missed. */
    while (directory_contains(spool, name) || directory_contains(running, name))
        clock_sleep(
            fmin(MIN_POLL_SECONDS + (clock_get_seconds() - start_time) / 100, MAX_POLL_SECONDS));
}

static bool read_result(const struct directory *spool, const char *job_name, char output[PATH_MAX],
                        struct error *error)
{
    static const char *const subdirectories[] = {DONE_DIRECTORY, FAILED_DIRECTORY};
    char name[NAME_MAX + 1];
    format_result_name(job_name, name);
    for (size_t i = 0; i < COUNT_OF(subdirectories); i++) {
        struct directory directory;
        if (!directory_open_owned(&directory, spool, subdirectories[i], error))
            return false;
        size_t bytes;
        const bool exists = directory_contains(&directory, name);
        char *json = exists ? directory_read(&directory, name, &bytes, error) : nullptr;
        const bool ok = json && result_from_json(json, name, output, error);
        free(json);
        directory_close(&directory);
        if (exists)
            return ok;
    }
    return fail(error, STATUS_FAILED, "%s was removed from %s without a result", job_name,
                spool->path);
}

bool service_submit(const struct context *context, const char *spool_path, const struct job *job,
                    bool should_wait, char result_path[PATH_MAX], struct error *error)
{
    if (access(job->input.file, R_OK) != 0)
        return fail_errno(error, STATUS_INVALID, "input.file: cannot read %s", job->input.file);
    if (!check_job_paths(job, error))
        return false;
    char name[NAME_MAX + 1];
    format_job_name(job, name);
    struct directory spool, running = {.descriptor = -1};
    bool ok = directory_open_spool(&spool, spool_path, error) &&
              directory_open_owned(&running, &spool, RUNNING_DIRECTORY, error) &&
              path_format(result_path, error, "%s/%s", spool.path, name) &&
              enqueue_job(&spool, job, name, error);
    if (ok && !directory_is_locked(&running))
        log_warning(context,
                    "no service seems to be running on %s; the job waits for tomolith serve",
                    spool.path);
    if (ok && should_wait) {
        wait_until_finished(&spool, &running, name);
        ok = read_result(&spool, name, result_path, error);
    }
    directory_close(&running);
    directory_close(&spool);
    return ok;
}
