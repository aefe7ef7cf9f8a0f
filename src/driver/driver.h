/* The state that outlives a job: the device with its programs and plans, and the last input. */
#pragma once

#include "base/context.h"
#include "base/thread_pool.h"
#include "device/device.h"
#include "driver/binding.h"
#include "job/job.h"

/* The tilt that was last found for a given centre, and what the search depended on. */
struct tilt_cache {
    struct job job;
    uint64_t data_hash; /* of the input's identity, the shifts and the beam levels; 0 when empty */
    double tilt;
};

struct driver {
    const struct context *context;
    bool is_resident;
    struct input *input;
    struct device *device;        /* after driver_bind_device */
    struct binding *bindings;     /* likewise; by rank */
    struct tilt_cache tilt_cache; /* on rank 0 */

    struct device_list device_list;
    struct job_device warm_up_settings;
    struct thread warm_up_thread;
    bool has_warmed_up;
    bool tensor_build_failed; /* on any rank; device.kernel auto then ignores tensor cores */
};

/* Local. The context must outlive the driver. A resident driver keeps the last scan's rows in
 * memory for the next job. */
struct driver *driver_create(const struct context *context, bool is_resident, struct error *error);
void driver_destroy(struct driver *driver);

/* Local. Starts opening the job's device in the background. OpenCL drivers read the environment,
 * so it must not change from here on. */
void driver_warm_up(struct driver *driver, const struct job *job);

/* Collective. Gives every rank its device for this job. */
bool driver_bind_device(struct driver *driver, const struct job *job, struct error *error);

/* Collective, after a job failed with `error`. True if device.kernel is auto and the tensor program
 * failed to build on any rank: the caller repeats the job, and all ranks use the portable kernel.
 * Detecting this afterwards lets a successful build overlap reading and creating the output. */
bool driver_enable_kernel_fallback(struct driver *driver, const struct job *job,
                                   const struct error *error);
