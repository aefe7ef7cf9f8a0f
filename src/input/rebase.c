#include "input/rebase.h"

#include "base/file.h"
#include "base/text.h"
#include "h5/read.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_same_file(const char *first_path, const char *second_path)
{
    struct stat first, second;
    return strcmp(first_path, second_path) == 0 ||
           (stat(first_path, &first) == 0 && stat(second_path, &second) == 0 &&
            first.st_dev == second.st_dev && first.st_ino == second.st_ino);
}

/* What follows `scan_path` in `value`, or nullptr if `value` names nothing in that file or
 * directory. */
static const char *get_suffix_within(const char *value, const char *scan_path)
{
    const size_t length = strlen(scan_path);
    if (strncmp(value, scan_path, length) != 0)
        return nullptr;
    const char *suffix = value + length;
    const bool is_within = !*suffix || *suffix == '/' || strncmp(suffix, "::", 2) == 0;
    return is_within && !strstr(suffix, "/../") ? suffix : nullptr;
}

static bool has_dataset(const char *scan_path, const char *dataset)
{
    struct h5_input input;
    struct error unused;
    const bool found =
        h5_input_open(&input, scan_path, &unused) && h5_input_has_link(&input, dataset);
    h5_input_close(&input);
    return found;
}

/* A source such as /data can be a dataset or a file. As in the parsers, a dataset has priority.
 */
static bool is_file_source(const char *source, const char *scan_path)
{
    return strstr(source, "::") ||
           (*source == '/' && (strpbrk(source, "*?[") || access(source, F_OK) == 0) &&
            !has_dataset(scan_path, source));
}

static bool is_input_path_key(const struct key *key)
{
    return (key->type == KEY_PATH || key->type == KEY_SOURCE) && !key->is_output_neutral &&
           !key_is_in_section(key, "output") && key != key_find("input.file");
}

static bool rebase_key(struct job *job, const struct key *key, const char *previous_scan_path,
                       struct error *error)
{
    char *value = (char *)job + key->offset;
    const char *scan_path = job->input.file, *suffix = get_suffix_within(value, previous_scan_path);
    char rebased[PATH_MAX];
    if (*value != '/' || (key->type == KEY_SOURCE && suffix && has_dataset(scan_path, value)))
        return true;
    if (suffix)
        return (path_format(rebased, error, "%s%s", scan_path, suffix) ||
                fail_with_context(error, "%s", key->name)) &&
               job_set(job, key->name, rebased, error);
    if (get_suffix_within(value, scan_path) ||
        (key->type == KEY_SOURCE && !is_file_source(value, scan_path)))
        return true;
    return fail(error, STATUS_INVALID,
                "%s is %s, which the job gives for the scan %s, not for %s; give --%s for the new "
                "scan, or --%s null",
                key->name, value, previous_scan_path, scan_path, key->name, key->name);
}

bool job_rebase_inputs(struct job *job, const char *previous_scan_path,
                       const struct key_set *explicit_keys, struct error *error)
{
    if (!*previous_scan_path || !*job->input.file ||
        is_same_file(previous_scan_path, job->input.file))
        return true;
    for (size_t i = 0; i < JOB_KEY_COUNT; i++)
        if (is_input_path_key(&job_keys[i]) && !explicit_keys->contains[i] &&
            !rebase_key(job, &job_keys[i], previous_scan_path, error))
            return false;
    return true;
}

bool job_check_data_within_scan(const struct job *job, struct error *error)
{
    const struct job_input *input = &job->input;
    return get_suffix_within(input->data, input->file) ||
           !is_file_source(input->data, input->file) ||
           fail(error, STATUS_INVALID,
                "input.data is %s, so %s and every other listed scan would get the same "
                "projections; remove input.data, or set it in a job file whose input.file "
                "contains it",
                input->data, input->file);
}
