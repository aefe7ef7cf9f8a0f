#include "cli/opencl_environment.h"

#include "base/file.h"
#include "base/host.h"
#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool can_create_directory(char path[PATH_MAX])
{
    char parent[PATH_MAX];
    while (access(path, W_OK) != 0) {
        path_get_directory(path, parent);
        if (errno != ENOENT || strcmp(parent, path) == 0)
            return false;
        text_format(path, PATH_MAX, "%s", parent);
    }
    return true;
}

/* PoCL lists no device if it cannot write its cache, as under a read-only home. It runs the code
 * that it finds there, so only this user may write to the fallback directory. */
static void set_pocl_cache_directory()
{
    const char *cache_home = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    const char *temporary = getenv("TMPDIR");
    char path[PATH_MAX] = "";
    if (cache_home && *cache_home)
        text_format(path, sizeof path, "%s/pocl/kcache", cache_home);
    else if (home && *home)
        text_format(path, sizeof path, "%s/.cache/pocl/kcache", home);
    if (getenv("POCL_CACHE_DIR") || (*path && can_create_directory(path)))
        return;

    struct stat status;
    text_format(path, sizeof path, "%s/tomolith-pocl-%u",
                temporary && *temporary ? temporary : "/tmp", geteuid());
    mkdir(path, 0700);
    if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
        (status.st_mode & (S_IWGRP | S_IWOTH)) == 0)
        setenv("POCL_CACHE_DIR", path, 0);
}

void opencl_environment_set_defaults()
{
    set_pocl_cache_directory();
    /* PoCL counts the node's cores rather than this rank's, and prints warnings about clFFT. */
    char core_count[24];
    text_format(core_count, sizeof core_count, "%zu", host_get_core_count());
    setenv("POCL_MAX_PTHREAD_COUNT", core_count, 0);
    setenv("POCL_EXTRA_BUILD_FLAGS", "-w", 0);
}
