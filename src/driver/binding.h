/* The assignment of devices to ranks. */
#pragma once

#include "comm/comm.h"
#include "device/device_list.h"
#include "job/job.h"

struct binding {
    char host[256];
    struct device_entry device; /* its handle is valid on its own rank only */
};

/* Collective. Refuses a mix of GPUs and CPUs. Returns every rank's binding, for free(). */
struct binding *bindings_create(const struct comm *comm, const struct device_list *device_list,
                                const struct job_device *settings, struct error *error);

/* The number of ranks that use the device of `rank`, including that rank. */
size_t bindings_count_device_users(const struct binding *bindings, size_t rank_count, size_t rank);
