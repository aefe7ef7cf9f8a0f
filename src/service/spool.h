/* The service's side of a spool: it has one current job at a time, in RUNNING_DIRECTORY, from which
 * the next service resumes it if this one crashes. Local. */
#pragma once

#include "base/context.h"
#include "job/job.h"

struct spool;

/* Fails if another service holds the spool's lock. */
struct spool *spool_open(const struct context *context, const char *path, struct error *error);
void spool_close(struct spool *spool);

/* Acquires the interrupted job, else the oldest that is ready, if there is one. */
bool spool_acquire_job(struct spool *spool, struct error *error);

/* Of the current job; nullptr without one. */
const char *spool_get_job_name(const struct spool *spool);

/* A failure here is the job's, not the spool's. The caller runs job_check. */
bool spool_load_job(const struct spool *spool, struct job *job, struct error *error);

/* Moves the current job to DONE_DIRECTORY or FAILED_DIRECTORY, with its result file. */
bool spool_finish_job(struct spool *spool, bool has_succeeded, const char *result,
                      struct error *error);

/* Leaves the current job, if any, to the next service, and records that it did not crash. */
bool spool_suspend_job(struct spool *spool, struct error *error);
