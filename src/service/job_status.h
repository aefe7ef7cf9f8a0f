/* The progress of one job on each of many scans. Local; needs no device and reads no rows. */
#pragma once

#include "base/context.h"
#include "job/keys.h"
#include "output/output.h"

struct job_status_row {
    const char *scan;  /* as listed */
    char *output_path; /* nullptr if the scan was refused */
    struct output_state state;
    char *job_name; /* of the file from job_status_write_jobs, or nullptr */
};

struct job_status {
    const struct job *job;
    const struct key_set *explicit_keys;
    char *list_text;
    struct job_status_row *rows;
    size_t row_count, refused_count;
};

/* Logs the reason for each refused scan, and fails if two scans have the same output. Call
 * job_status_destroy whatever it returns. `job` and `explicit_keys` must outlive `table`.
 *
 * `list_path` holds the scans' names, terminated by newlines or else by NULs; if nullptr, the job's
 * own scan is used. `explicit_keys` apply to every scan unchanged: see job_rebase_inputs. */
bool job_status_create(struct job_status *table, const struct context *context,
                       const struct job *job, const struct key_set *explicit_keys,
                       const char *list_path, struct error *error);
void job_status_destroy(struct job_status *table);

/* Writes each unfinished scan's job into `directory`, named by a hash of its content. */
bool job_status_write_jobs(struct job_status *table, const char *directory, struct error *error);
