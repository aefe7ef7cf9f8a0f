#include "cli/job_file.h"

#include "base/file.h"
#include "input/rebase.h"
#include "job/yaml_read.h"
#include "output/manifest.h"
#include "output/output.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool read_yaml_file(const struct context *context, const char *path, struct job *job,
                           struct error *error)
{
    size_t bytes;
    char *yaml = file_load(path, JOB_MAX_BYTES, &bytes, error);
    if (!yaml)
        return fail_with_context(error, "the job file");
    const bool ok = job_parse_yaml(job, yaml, bytes, path, error);
    if (ok && bytes == 0)
        log_warning(context, "the job file %s is empty", path);
    free(yaml);
    return ok;
}

static bool read_job_file(const struct context *context, const char *path, struct job *job,
                          struct error *error)
{
    struct stat status;
    char *stored_yaml = nullptr;
    /* A pipe cannot be an output, and probing it would consume its content. */
    if (stat(path, &status) == 0 && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) &&
        !output_read_stored_job(path, &stored_yaml, error))
        return false;
    if (!stored_yaml)
        return read_yaml_file(context, path, job, error);
    const bool ok = manifest_parse_job_yaml(stored_yaml, path, job, error);
    free(stored_yaml);
    job_prepare_rerun(job);
    return ok;
}

bool job_file_read(const struct context *context, const struct arguments *arguments,
                   struct job *job, struct error *error)
{
    job_set_defaults(job);
    if (arguments->job_file && !read_job_file(context, arguments->job_file, job, error))
        return false;
    char previous_scan[PATH_MAX];
    memcpy(previous_scan, job->input.file, sizeof previous_scan);
    const struct key_set given_keys = arguments_get_given_keys(arguments);
    return arguments_set_keys(arguments, job, error) &&
           job_rebase_inputs(job, previous_scan, &given_keys, error);
}
