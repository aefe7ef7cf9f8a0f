#include "device/transfer.h"

#include "base/clock.h"
#include "base/memory.h"
#include "device/internal.h"

#include <math.h>
#include <stdlib.h>

struct pinned {
    struct device *device;
    cl_mem backing; /* mapped once and never given to a kernel: that is what drivers pin */
    void *memory;
    size_t bytes;
    struct pinned *next;
};

static cl_event get_handle(struct event *event)
{
    return (cl_event)event;
}

static void replace_event(struct event **event, cl_event replacement)
{
    if (*event)
        clReleaseEvent(get_handle(*event));
    *event = (struct event *)replacement;
}

void event_copy(struct event **destination, struct event *source)
{
    if (source)
        clRetainEvent(get_handle(source));
    replace_event(destination, get_handle(source));
}

static bool is_pending(cl_event event)
{
    cl_int state = CL_COMPLETE;
    clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, nullptr);
    return state > CL_COMPLETE;
}

/* NVIDIA's clWaitForEvents spins, taking a core from the readers and writers. */
bool event_wait(struct event *event, struct error *error)
{
    cl_event handle = get_handle(event);
    const double start = clock_get_seconds(), max_sleep_seconds = 2e-4;
    while (event && is_pending(handle))
        clock_sleep_backoff(start, fmax(max_sleep_seconds, (clock_get_seconds() - start) / 200));
    return !event || opencl_check(clWaitForEvents(1, &handle), "finish its work", error);
}

void workspace_enqueue_wait(struct workspace *workspace, struct event *event)
{
    cl_event handle = get_handle(event);
    if (event && workspace_is_live(workspace))
        workspace_record_status(workspace,
                                clEnqueueBarrierWithWaitList(
                                    workspace->device->queues[QUEUE_COMPUTE], 1, &handle, nullptr),
                                "wait for a transfer");
}

/* Other queues can wait for a command only once its own queue is flushed. */
static cl_int submit_command(cl_int code, cl_command_queue queue, cl_event end,
                             struct event **completion)
{
    if (code != CL_SUCCESS)
        return code;
    replace_event(completion, end);
    return clFlush(queue);
}

void workspace_record_event(struct workspace *workspace, struct event **event)
{
    workspace_set_label(workspace, nullptr);
    if (!workspace_is_live(workspace))
        return;
    cl_command_queue queue = workspace->device->queues[QUEUE_COMPUTE];
    cl_event end = nullptr;
    const cl_int code = clEnqueueMarkerWithWaitList(queue, 0, nullptr, &end);
    workspace_record_status(workspace, submit_command(code, queue, end, event), "start its work");
}

static void destroy_pinned(struct pinned *pinned)
{
    cl_command_queue queue = pinned->device->queues[QUEUE_UPLOAD];
    if (pinned->memory) {
        clEnqueueUnmapMemObject(queue, pinned->backing, pinned->memory, 0, nullptr, nullptr);
        clFinish(queue);
    }
    if (pinned->backing)
        clReleaseMemObject(pinned->backing);
    free(pinned);
}

static struct pinned *create_pinned(struct device *device, size_t bytes, struct error *error)
{
    struct pinned *pinned = allocate_array(1, sizeof *pinned, error);
    if (!pinned)
        return nullptr;
    cl_int code;
    *pinned = (struct pinned){.device = device, .bytes = bytes};
    pinned->backing = clCreateBuffer(device->context, CL_MEM_ALLOC_HOST_PTR, bytes, nullptr, &code);
    if (code == CL_SUCCESS)
        pinned->memory = clEnqueueMapBuffer(device->queues[QUEUE_UPLOAD], pinned->backing, CL_TRUE,
                                            CL_MAP_WRITE_INVALIDATE_REGION, 0, bytes, 0, nullptr,
                                            nullptr, &code);
    if (opencl_check(code, "pin host memory", error))
        return pinned;
    destroy_pinned(pinned);
    return nullptr;
}

static bool has_suitable_size(const struct pinned *pinned, size_t bytes)
{
    return pinned->bytes >= bytes && pinned->bytes / 2 <= bytes;
}

/* Without a block of a suitable size, returns the oldest, so that unused ones do not accumulate. */
static struct pinned *take_cached_pinned(struct device *device, size_t bytes)
{
    pthread_mutex_lock(&device->pinned_cache_lock);
    struct pinned **link = &device->pinned_cache;
    while (*link && !has_suitable_size(*link, bytes) && (*link)->next)
        link = &(*link)->next;
    struct pinned *cached = *link;
    if (cached)
        *link = cached->next;
    pthread_mutex_unlock(&device->pinned_cache_lock);
    return cached;
}

struct pinned *pinned_acquire(struct device *device, size_t bytes, struct error *error)
{
    struct pinned *cached = take_cached_pinned(device, bytes);
    if (cached && has_suitable_size(cached, bytes))
        return cached;
    if (cached)
        destroy_pinned(cached);
    return create_pinned(device, bytes, error);
}

void pinned_release(struct pinned *pinned)
{
    if (!pinned)
        return;
    struct device *device = pinned->device;
    pthread_mutex_lock(&device->pinned_cache_lock);
    pinned->next = device->pinned_cache;
    device->pinned_cache = pinned;
    pthread_mutex_unlock(&device->pinned_cache_lock);
}

void pinned_cache_clear(struct device *device)
{
    for (struct pinned *cached; (cached = take_cached_pinned(device, 0));)
        destroy_pinned(cached);
}

void *pinned_get_memory(const struct pinned *pinned)
{
    return pinned->memory;
}

bool transfer_upload(const struct pinned *source, struct buffer *destination, size_t bytes,
                     struct event *dependency, struct event **completion, struct error *error)
{
    cl_command_queue queue = source->device->queues[QUEUE_UPLOAD];
    cl_event start = get_handle(dependency), end = nullptr;
    const cl_int code =
        clEnqueueWriteBuffer(queue, destination->memory, CL_FALSE, 0, bytes, source->memory,
                             start != nullptr, start ? &start : nullptr, &end);
    return opencl_check(submit_command(code, queue, end, completion), "upload frames", error);
}

bool transfer_download(const struct buffer *source, size_t offset, struct pinned *destination,
                       size_t bytes, struct event **completion, struct error *error)
{
    cl_command_queue queue = destination->device->queues[QUEUE_DOWNLOAD];
    cl_event end = nullptr;
    const cl_int code = clEnqueueReadBuffer(queue, source->memory, CL_FALSE, offset, bytes,
                                            destination->memory, 0, nullptr, &end);
    return opencl_check(submit_command(code, queue, end, completion), "download slices", error);
}
