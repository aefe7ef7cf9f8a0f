/* The limits that cgroups, of version 1 or 2, impose on this process. */
#pragma once

#include <stddef.h>

/* SIZE_MAX where there is no limit. */
struct cgroup_limits {
    size_t memory_bytes;
    size_t core_count; /* the CPU quota, rounded up */
};

/* The minimum over the process's cgroups and their visible ancestors. `root` is a prefix for /proc
 * and the mount points, and is empty except in tests. */
struct cgroup_limits cgroup_read_limits(const char *root);
