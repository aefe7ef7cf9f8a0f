/* The job files in a directory, oldest first. Found by polling, since a network file system sends
 * no notifications for changes from other hosts. */
#pragma once

#include "base/error.h"

#include <limits.h>
#include <stddef.h>

#define JOB_SUFFIX ".yaml"

/* The last line of a job file that was created atomically. It contains the file's name, so it does
 * not match in a copy. */
#define QUEUE_TRAILER_FORMAT "# Submitted as %s\n"

struct queue_entry;

/* Zero-initialise it. */
struct queue {
    struct queue_entry *entries;
    size_t count;
    double next_listing_time;
};

bool queue_is_job_name(const char *name);

/* The length of a job file's name without its extension. */
size_t queue_get_stem_length(const char *job_name);

/* Names the next job, or "" if none is ready. `directory` is a descriptor of `path`. A
 * job that its caller leaves in the directory is returned again after RETRY_SECONDS. */
bool queue_get_next(struct queue *queue, int directory, const char *path, char name[NAME_MAX + 1],
                    struct error *error);

void queue_clear(struct queue *queue);
