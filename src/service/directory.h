/* A spool's directories, accessed by descriptor: other users with write access to the spool could
 * otherwise replace a path by a symbolic link between two calls. */
#pragma once

#include "base/error.h"

#include <limits.h>
#include <stddef.h>

/* A job moves from the spool to the first of these, and then to one of the others. */
#define RUNNING_DIRECTORY "running"
#define DONE_DIRECTORY "done"
#define FAILED_DIRECTORY "failed"

/* In RUNNING_DIRECTORY; locked while a service runs. */
#define LOCK_FILE ".lock"

#define RESULT_SUFFIX ".json"

struct directory {
    int descriptor; /* -1 when closed */
    char path[PATH_MAX];
};

/* Both create a missing directory. A subdirectory must be owned by this user, and not be a link. */
bool directory_open_spool(struct directory *spool, const char *path, struct error *error);
bool directory_open_owned(struct directory *directory, const struct directory *spool,
                          const char *name, struct error *error);
void directory_close(struct directory *directory);

bool directory_contains(const struct directory *directory, const char *name);

/* Whether a service holds the lock file; also true where the file system cannot tell. */
bool directory_is_locked(const struct directory *running);

/* The content of a regular file that only this user can have written, and a NUL, for free(). */
char *directory_read(const struct directory *directory, const char *name, size_t *bytes,
                     struct error *error);

/* Replaces a file, and syncs it. */
bool directory_write(const struct directory *directory, const char *name, const char *text,
                     struct error *error);

bool directory_move(const struct directory *source, const char *name,
                    const struct directory *destination, const char *new_name, struct error *error);

/* The name of a job file's result file. */
void format_result_name(const char *job_name, char name[NAME_MAX + 1]);

/* A job file's name from a prefix of `stem` and the time, to the microsecond. */
void format_timestamped_job_name(const char *stem, size_t stem_bytes, char name[NAME_MAX + 1]);
