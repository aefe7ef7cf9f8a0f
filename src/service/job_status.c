#include "service/job_status.h"

#include "base/file.h"
#include "base/text.h"
#include "driver/reconstruct.h"
#include "input/rebase.h"
#include "job/job.h"
#include "job/yaml_write.h"
#include "service/queue.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

constexpr size_t MAX_LIST_BYTES = 64 * MEBIBYTE;

static bool read_list(struct job_status *table, const char *path, struct error *error)
{
    size_t bytes, max_row_count = 1;
    char *list = table->list_text = file_load(path, MAX_LIST_BYTES, &bytes, error);
    if (!list)
        return false;
    const bool is_newline_separated = strlen(list) == bytes;
    for (size_t i = 0; i < bytes; i++) {
        if (is_newline_separated && (list[i] == '\n' || list[i] == '\r'))
            list[i] = '\0';
        max_row_count += i > 0 && list[i - 1] && !list[i];
    }
    table->rows = allocate_array(max_row_count, sizeof *table->rows, error);
    for (const char *name = list; table->rows && name < list + bytes; name += strlen(name) + 1)
        if (*name)
            table->rows[table->row_count++].scan = name;
    return table->rows &&
           (table->row_count > 0 || fail(error, STATUS_INVALID, "%s names no scan", path));
}

static bool add_job_scan(struct job_status *table, struct error *error)
{
    table->rows =
        job_check(table->job, error) ? allocate_array(1, sizeof *table->rows, error) : nullptr;
    if (table->rows)
        table->rows[table->row_count++].scan = table->job->input.file;
    return table->rows != nullptr;
}

static bool build_row_job(const struct job_status *table, const struct job_status_row *row,
                          struct job *job, struct error *error)
{
    *job = *table->job;
    return job_set(job, "input.file", row->scan, error) &&
           job_rebase_inputs(job, table->job->input.file, table->explicit_keys, error) &&
           (table->row_count == 1 || job_check_data_within_scan(job, error)) &&
           job_check(job, error);
}

static bool is_volume(const char *path)
{
    struct error ignored;
    char *yaml = nullptr;
    const bool has_stored_job = output_read_stored_job(path, &yaml, &ignored) && yaml;
    free(yaml);
    return has_stored_job;
}

/* A pattern such as *.h5 also matches the volumes of an earlier submission. */
static void exclude_volumes(struct job_status *table, const struct context *context)
{
    size_t kept_count = 0;
    for (size_t i = 0; i < table->row_count; i++)
        if (!is_volume(table->rows[i].scan))
            table->rows[kept_count++] = table->rows[i];
    if (kept_count < table->row_count)
        log_info(context, "Excluded %zu of the listed files: volumes, not scans.",
                 table->row_count - kept_count);
    table->row_count = kept_count;
}

static bool examine_scan(struct job_status *table, const struct context *context,
                         struct job_status_row *row, struct error *error)
{
    struct job job;
    struct error scan_error;
    char output[PATH_MAX];
    if (!build_row_job(table, row, &job, error))
        return false;
    if (!driver_examine(context, &job, output, &row->state, &scan_error)) {
        log_info(context, "tomolith: %s", scan_error.message);
        table->refused_count++;
        return true;
    }
    row->output_path = text_copy(output, error);
    return row->output_path != nullptr;
}

/* Rows with the same output keep the list's order. */
static int compare_output_paths(const void *a, const void *b)
{
    const struct job_status_row *first = *(const struct job_status_row *const *)a,
                                *second = *(const struct job_status_row *const *)b;
    const int order = strcmp(first->output_path, second->output_path);
    return order ? order : first < second ? -1 : 1;
}

static bool check_outputs_differ(const struct job_status *table, struct error *error)
{
    const struct job_status_row **sorted = allocate_array(table->row_count, sizeof *sorted, error);
    if (!sorted)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < table->row_count; i++)
        if (table->rows[i].output_path)
            sorted[count++] = &table->rows[i];
    qsort(sorted, count, sizeof *sorted, compare_output_paths);
    bool ok = true;
    for (size_t i = 1; ok && i < count; i++)
        if (strcmp(sorted[i - 1]->output_path, sorted[i]->output_path) == 0)
            ok = fail(error, STATUS_INVALID,
                      "%s and %s would both write %s; put {scan} in output.file, and run scans of "
                      "one name into different directories",
                      sorted[i - 1]->scan, sorted[i]->scan, sorted[i]->output_path);
    free(sorted);
    return ok;
}

static bool write_job(const struct job_status *table, struct job_status_row *row,
                      const char *directory, struct error *error)
{
    struct job job;
    char *yaml = build_row_job(table, row, &job, error) ? job_to_yaml(&job, error) : nullptr;
    if (!yaml)
        return false;
    char name[NAME_MAX + 1], path[PATH_MAX];
    text_format(name, sizeof name, "%016" PRIx64 JOB_SUFFIX,
                hash_bytes(HASH_START, yaml, strlen(yaml)));
    row->job_name = text_copy(name, error);
    const bool ok = row->job_name && directory_create(directory, error) &&
                    path_format(path, error, "%s/%s", directory, name) &&
                    file_write_atomically(path, yaml, strlen(yaml), error);
    free(yaml);
    return ok;
}

bool job_status_write_jobs(struct job_status *table, const char *directory, struct error *error)
{
    for (size_t i = 0; i < table->row_count; i++) {
        struct job_status_row *row = &table->rows[i];
        if (row->output_path && !row->state.is_complete && !write_job(table, row, directory, error))
            return false;
    }
    return true;
}

bool job_status_create(struct job_status *table, const struct context *context,
                       const struct job *job, const struct key_set *explicit_keys,
                       const char *list_path, struct error *error)
{
    *table = (struct job_status){.job = job, .explicit_keys = explicit_keys};
    bool ok = list_path ? read_list(table, list_path, error) : add_job_scan(table, error);
    if (ok && list_path)
        exclude_volumes(table, context);
    for (size_t i = 0; ok && i < table->row_count; i++)
        ok = examine_scan(table, context, &table->rows[i], error);
    return ok && check_outputs_differ(table, error);
}

void job_status_destroy(struct job_status *table)
{
    for (size_t i = 0; i < table->row_count; i++) {
        free(table->rows[i].output_path);
        free(table->rows[i].job_name);
    }
    free(table->rows);
    free(table->list_text);
}
