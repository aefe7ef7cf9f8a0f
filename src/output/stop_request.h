/* Stop requests through the file system, which work under any launcher and between hosts. A request
 * for the output OUT is the empty file OUT.stop. All calls are local. */
#pragma once

#include "base/context.h"
#include "base/error.h"

#include <limits.h>
#include <time.h>

/* The job's side. A zeroed monitor reports no request. */
struct stop_monitor {
    char request_path[PATH_MAX];
    struct timespec stale_mtime; /* of a request that existed before the job; else zero */
};

/* Modifies no file. */
bool stop_monitor_init(struct stop_monitor *monitor, const char *output_path, struct error *error);

/* Removes any request file. Logs it and returns true if it was created or renewed after
 * stop_monitor_init. */
bool stop_monitor_poll(const struct context *context, const struct stop_monitor *monitor);

enum stop_result {
    STOP_JOB_INTERRUPTED, /* the job ended before it completed the output */
    STOP_JOB_COMPLETED,   /* the output exists, and no partial output is left */
    STOP_UNCONFIRMED      /* the request was written, but the file system has no locks to wait on */
};

/* Requests a stop of the job that writes `output_path`, and waits until it has released the output.
 * Fails with STATUS_INVALID if there is no such job. */
bool stop_request_send(const char *output_path, enum stop_result *result, struct error *error);
