/* The node's name, and the resources available to this process. */
#pragma once

#include <stddef.h>

struct host_name {
    char text[65];
};
struct host_name host_get_name();

/* Cores in the CPU affinity, or fewer under a cgroup's quota. */
size_t host_get_core_count();

/* The minimum of the node's memory and the cgroup limits, in bytes. All the ranks of a job on this
 * node share it. */
size_t host_get_memory_limit();
