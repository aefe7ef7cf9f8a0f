#include "driver/binding.h"

#include "base/host.h"
#include "base/sizes.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static bool check_same_device_type(const struct binding *bindings, size_t rank_count,
                                   struct error *error)
{
    for (size_t rank = 1; rank < rank_count; rank++) {
        if (bindings[rank].device.traits.is_cpu == bindings[0].device.traits.is_cpu)
            continue;
        const size_t cpu_rank = bindings[0].device.traits.is_cpu ? 0 : rank;
        const size_t gpu_rank = rank - cpu_rank;
        return fail(error, STATUS_FAILED,
                    "rank %zu on %s has only a CPU, while rank %zu on %s has a GPU: check that "
                    "node's driver and device.select, or set device.type to cpu",
                    cpu_rank, bindings[cpu_rank].host, gpu_rank, bindings[gpu_rank].host);
    }
    return true;
}

struct binding *bindings_create(const struct comm *comm, const struct device_list *device_list,
                                const struct job_device *settings, struct error *error)
{
    const struct device_entry *entry = device_list_choose(
        device_list, settings->type, &settings->select, comm_get_local_rank(comm), error);
    struct binding *bindings =
        entry ? allocate_array(comm_get_size(comm), sizeof *bindings, error) : nullptr;
    if (comm_sync_error(comm, bindings != nullptr, error)) {
        struct binding local = {.device = *entry};
        text_format(local.host, sizeof local.host, "%s", host_get_name().text);
        comm_allgather(comm, &local, sizeof local, bindings);
        if (check_same_device_type(bindings, comm_get_size(comm), error))
            return bindings;
    }
    free(bindings);
    return nullptr;
}

size_t bindings_count_device_users(const struct binding *bindings, size_t rank_count, size_t rank)
{
    size_t count = 0;
    for (size_t other = 0; other < rank_count; other++)
        count += bindings[other].device.identity == bindings[rank].device.identity &&
                 strcmp(bindings[other].host, bindings[rank].host) == 0;
    return count;
}
