#include "device/fft_backend.h"

#include "base/memory.h"

/* VkFFT only writes kernel source; optimising it takes minutes and gains nothing. */
#ifdef __clang__
#pragma clang optimize off
#else
#pragma GCC optimize("O0")
#endif
#define VKFFT_BACKEND 3
#include <vkFFT.h>

/* VkFFT keeps pointers to the handles that it is given, and reads them at each launch. */
struct plan {
    VkFFTApplication application;
    struct device *device;
    cl_mem rows;
    uint64_t bytes;
};

static void *create_plan(struct device *device, size_t length, size_t row_count,
                         struct error *error)
{
    struct plan *plan = allocate_array(1, sizeof *plan, error);
    if (!plan)
        return nullptr;
    plan->device = device;
    plan->bytes = length * row_count * sizeof(cl_float2);
    const VkFFTConfiguration configuration = {
        .FFTdim = 1,
        .size = {length, 1, 1},
        .numberBatches = row_count,
        .device = &device->id,
        .context = &device->context,
        .bufferSize = &plan->bytes,
        .makeForwardPlanOnly = 1,
        .useLUT = 1, /* native sines are too coarse for the ramp's range */
    };
    const VkFFTResult code = initializeVkFFT(&plan->application, configuration);
    if (code == VKFFT_SUCCESS)
        return plan;
    error_set(
        error, STATUS_FAILED,
        "VkFFT could not plan a transform of length %zu (its error %d); try device.fft: clfft",
        length, (int)code);
    free(plan);
    return nullptr;
}

static bool enqueue_transform(void *state, cl_mem rows, struct error *error)
{
    constexpr int FORWARD = -1;
    struct plan *plan = state;
    plan->rows = rows;
    VkFFTLaunchParams launch = {.commandQueue = &plan->device->queues[QUEUE_COMPUTE],
                                .buffer = &plan->rows};
    const VkFFTResult code = VkFFTAppend(&plan->application, FORWARD, &launch);
    return code == VKFFT_SUCCESS ||
           fail(error, STATUS_FAILED, "VkFFT could not run a transform (its error %d)", (int)code);
}

static void destroy_plan(void *state)
{
    struct plan *plan = state;
    deleteVkFFT(&plan->application);
    free(plan);
}

const struct fft_backend vkfft_backend = {"vkfft", create_plan, enqueue_transform, destroy_plan};
