#include "device/profiler.h"

#include "base/text.h"
#include "device/internal.h"

#include <assert.h>
#include <string.h>

constexpr int MAX_MARKERS = 4096;

/* A ring of markers in the queue; each starts an interval of its label. */
struct profiler {
    struct {
        cl_event event;
        const char *label;
    } markers[MAX_MARKERS];
    size_t oldest, end;
    struct device_times times;
};

double *device_times_find_or_add(struct device_times *times, const char *label)
{
    size_t i = 0;
    while (i < times->count && strcmp(times->stages[i].label, label) != 0)
        i++;
    assert(i < MAX_LABELS);
    if (i == times->count)
        text_format(times->stages[times->count++].label, sizeof times->stages[i].label, "%s",
                    label);
    return &times->stages[i].seconds;
}

static cl_ulong wait_for_timestamp(cl_event event)
{
    cl_ulong nanoseconds = 0;
    clWaitForEvents(1, &event);
    clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof nanoseconds, &nanoseconds,
                            nullptr);
    return nanoseconds;
}

static void accumulate_oldest_interval(struct profiler *profiler)
{
    const size_t current = profiler->oldest++ % MAX_MARKERS, next = profiler->oldest % MAX_MARKERS;
    if (profiler->markers[current].label) {
        const cl_ulong start = wait_for_timestamp(profiler->markers[current].event);
        const cl_ulong end = size_max(wait_for_timestamp(profiler->markers[next].event), start);
        *device_times_find_or_add(&profiler->times, profiler->markers[current].label) +=
            1e-9 * (double)(end - start);
    }
    clReleaseEvent(profiler->markers[current].event);
}

static void release_markers(void *memory)
{
    struct profiler *profiler = memory;
    for (; profiler->oldest < profiler->end; profiler->oldest++)
        clReleaseEvent(profiler->markers[profiler->oldest % MAX_MARKERS].event);
}

static bool is_current_label(const struct profiler *profiler, const char *label)
{
    const char *current =
        profiler->end ? profiler->markers[(profiler->end - 1) % MAX_MARKERS].label : nullptr;
    return current == label || (current && label && strcmp(current, label) == 0);
}

void workspace_set_label(struct workspace *workspace, const char *label)
{
    if (workspace_is_live(workspace) && !workspace->profiler)
        workspace->profiler =
            workspace_allocate_resource(workspace, sizeof(struct profiler), release_markers);
    struct profiler *profiler = workspace->profiler;
    if (!workspace_is_live(workspace) || is_current_label(profiler, label))
        return;
    if (profiler->end - profiler->oldest == MAX_MARKERS)
        accumulate_oldest_interval(profiler);
    const size_t next = profiler->end % MAX_MARKERS;
    profiler->markers[next].label = label;
    profiler->end += workspace_record_status(
        workspace,
        clEnqueueMarkerWithWaitList(workspace->device->queues[QUEUE_COMPUTE], 0, nullptr,
                                    &profiler->markers[next].event),
        "time its work");
}

struct device_times workspace_get_times(struct workspace *workspace)
{
    workspace_set_label(workspace, nullptr);
    struct profiler *profiler = workspace->profiler;
    if (!profiler)
        return (struct device_times){};
    while (profiler->end - profiler->oldest > 1)
        accumulate_oldest_interval(profiler);
    return profiler->times;
}

struct device_times_text device_times_format(const struct device_times *times, size_t slice_count)
{
    struct device_times_text result = {""};
    double total = 0;
    for (size_t i = 0; i < times->count; i++) {
        const double milliseconds = 1e3 * times->stages[i].seconds / (double)slice_count;
        text_append(result.text, sizeof result.text, "%s %.3f, ", times->stages[i].label,
                    milliseconds);
        total += milliseconds;
    }
    text_append(result.text, sizeof result.text, "all %.3f", total);
    return result;
}
