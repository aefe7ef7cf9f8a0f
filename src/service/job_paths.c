#include "service/job_paths.h"

#include "job/keys.h"

#include <sys/stat.h>

bool check_job_paths(const struct job *job, struct error *error)
{
    for (const struct key *key = job_keys; key < job_keys + JOB_KEY_COUNT; key++) {
        const char *path = (const char *)job + key->offset;
        struct stat status;
        if ((key->type == KEY_PATH || key->type == KEY_SOURCE) && path[0] == '/' &&
            stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
            return fail(error, STATUS_INVALID,
                        "%s: %s is not a regular file; the service opens no pipes or devices",
                        key->name, path);
    }
    return true;
}
