#include "device/fft_backend.h"

#include "base/memory.h"

#include <clFFT.h>
#include <stdlib.h>

struct plan {
    clfftPlanHandle handle;
    cl_command_queue queue;
};

/* clFFT's setup and teardown are process-wide and not thread-safe. */
static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;
static size_t live_plan_count;

static void destroy_plan(void *state)
{
    struct plan *plan = state;
    pthread_mutex_lock(&library_lock);
    if (plan->handle)
        clfftDestroyPlan(&plan->handle);
    if (--live_plan_count == 0)
        clfftTeardown();
    pthread_mutex_unlock(&library_lock);
    free(plan);
}

static void *create_plan(struct device *device, size_t length, size_t row_count,
                         struct error *error)
{
    struct plan *plan = allocate_array(1, sizeof *plan, error);
    if (!plan)
        return nullptr;
    plan->queue = device->queues[QUEUE_COMPUTE];

    /* Filled here because the library does not export clfftInitSetupData. */
    const clfftSetupData setup = {clfftVersionMajor, clfftVersionMinor, clfftVersionPatch, 0};
    pthread_mutex_lock(&library_lock);
    clfftStatus code = live_plan_count++ == 0 ? clfftSetup(&setup) : CLFFT_SUCCESS;
    /* The defaults are single precision, interleaved, in place and unscaled forward. */
    if (code == CLFFT_SUCCESS)
        code = clfftCreateDefaultPlan(&plan->handle, device->context, CLFFT_1D, &length);
    if (code == CLFFT_SUCCESS)
        code = clfftSetPlanBatchSize(plan->handle, row_count);
    if (code == CLFFT_SUCCESS)
        code = clfftSetPlanDistance(plan->handle, length, length);
    if (code == CLFFT_SUCCESS)
        code = clfftBakePlan(plan->handle, 1, &plan->queue, nullptr, nullptr);
    pthread_mutex_unlock(&library_lock);
    if (opencl_check(code, "plan a transform with clFFT", error))
        return plan;
    destroy_plan(plan);
    return nullptr;
}

static bool enqueue_transform(void *state, cl_mem rows, struct error *error)
{
    struct plan *plan = state;
    return opencl_check(clfftEnqueueTransform(plan->handle, CLFFT_FORWARD, 1, &plan->queue, 0,
                                              nullptr, nullptr, &rows, nullptr, nullptr),
                        "run a transform with clFFT", error);
}

const struct fft_backend clfft_backend = {"clfft", create_plan, enqueue_transform, destroy_plan};
