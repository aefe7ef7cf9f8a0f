#include "base/host.h"

#include "base/cgroup.h"
#include "base/sizes.h"

#include <sched.h>
#include <unistd.h>

constexpr int MAX_CORES = 8192;

struct host_name host_get_name()
{
    struct host_name name = {};
    gethostname(name.text, sizeof name.text);
    return name;
}

static size_t count_affinity_cores()
{
    cpu_set_t affinity[MAX_CORES / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof affinity, affinity) != 0)
        return (size_t)sysconf(_SC_NPROCESSORS_ONLN);
    return (size_t)CPU_COUNT_S(sizeof affinity, affinity);
}

size_t host_get_core_count()
{
    return size_min(count_affinity_cores(), cgroup_read_limits("").core_count);
}

size_t host_get_memory_limit()
{
    const size_t physical_bytes = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    return size_min(physical_bytes, cgroup_read_limits("").memory_bytes);
}
