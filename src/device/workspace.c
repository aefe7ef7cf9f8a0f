#include "device/workspace.h"

#include "base/memory.h"
#include "base/text.h"
#include "device/internal.h"

#include <stdlib.h>

struct resource {
    struct resource *next;
    void (*release)(void *memory);
    alignas(max_align_t) char memory[];
};

struct kernel {
    struct workspace *workspace;
    cl_kernel handle;
    char action[64];
};

struct workspace *workspace_create_sizing(const struct device_traits *traits, struct error *error)
{
    struct workspace *workspace = allocate_array(1, sizeof *workspace, error);
    if (workspace)
        workspace->traits = *traits;
    return workspace;
}

struct workspace *workspace_create(struct device *device, enum fft_library fft_library,
                                   struct error *error)
{
    struct workspace *workspace = workspace_create_sizing(&device->entry.traits, error);
    if (workspace) {
        workspace->device = device;
        workspace->fft_library = fft_library;
    }
    return workspace;
}

void workspace_destroy(struct workspace *workspace)
{
    if (!workspace)
        return;
    for (size_t i = 0; workspace->device && i < QUEUE_ROLE_COUNT; i++)
        clFinish(workspace->device->queues[i]);
    while (workspace->resources) {
        struct resource *resource = workspace->resources;
        workspace->resources = resource->next;
        if (resource->release)
            resource->release(resource->memory);
        free(resource);
    }
    free(workspace);
}

bool workspace_check(const struct workspace *workspace, struct error *error)
{
    if (workspace->has_failed)
        *error = workspace->error;
    return !workspace->has_failed;
}

bool workspace_record_status(struct workspace *workspace, cl_int code, const char *action)
{
    if (!workspace->has_failed)
        workspace->has_failed = !opencl_check(code, action, &workspace->error);
    return !workspace->has_failed;
}

const struct device_traits *workspace_get_traits(const struct workspace *workspace)
{
    return &workspace->traits;
}

struct workspace_size workspace_get_size(const struct workspace *workspace)
{
    return (struct workspace_size){workspace->total_bytes, workspace->max_buffer_bytes};
}

bool workspace_is_live(const struct workspace *workspace)
{
    return workspace->device && !workspace->has_failed;
}

void *workspace_allocate_resource(struct workspace *workspace, size_t bytes,
                                  void (*release)(void *memory))
{
    if (workspace->has_failed)
        return nullptr;
    struct resource *resource =
        allocate_array(1, sizeof *resource + size_min(bytes, PTRDIFF_MAX), &workspace->error);
    workspace->has_failed = !resource;
    if (!resource)
        return nullptr;
    resource->next = workspace->resources;
    resource->release = release;
    workspace->resources = resource;
    return resource->memory;
}

void *workspace_allocate(struct workspace *workspace, size_t count, size_t size)
{
    return workspace_allocate_resource(workspace, size_multiply(count, size), nullptr);
}

static cl_command_queue get_compute_queue(const struct workspace *workspace)
{
    return workspace->device->queues[QUEUE_COMPUTE];
}

void workspace_finish(struct workspace *workspace)
{
    if (workspace_is_live(workspace))
        workspace_record_status(workspace, clFinish(get_compute_queue(workspace)),
                                "finish its work");
}

static void release_buffer(void *memory)
{
    const struct buffer *buffer = memory;
    if (buffer->memory)
        clReleaseMemObject(buffer->memory);
}

static bool is_usable(const struct buffer *buffer)
{
    return buffer && workspace_is_live(buffer->workspace);
}

struct buffer *buffer_create(struct workspace *workspace, size_t bytes, const void *content)
{
    /* Whole vectors, for a fast fill; and OpenCL has no empty buffers. */
    const size_t padded_bytes = round_up(size_clamp(bytes, 1, SIZE_MAX / 1024), sizeof(cl_uint4));
    workspace->total_bytes += padded_bytes;
    workspace->max_buffer_bytes = size_max(workspace->max_buffer_bytes, padded_bytes);
    struct buffer *buffer = workspace_allocate_resource(workspace, sizeof *buffer, release_buffer);
    if (!buffer)
        return nullptr;
    *buffer = (struct buffer){.workspace = workspace, .bytes = padded_bytes};
    if (!workspace->device)
        return buffer;

    /* NVIDIA's driver accepts any size here, and fails at the buffer's first use. */
    cl_int code = CL_INVALID_BUFFER_SIZE;
    if (padded_bytes <= workspace->traits.max_buffer_bytes)
        buffer->memory =
            clCreateBuffer(workspace->device->context, 0, padded_bytes, nullptr, &code);
    workspace_record_status(workspace, code, "allocate a buffer");
    /* Drivers allocate at first use, which must precede the job. */
    if (content)
        buffer_write(buffer, 0, bytes, content);
    else
        buffer_clear(buffer);
    return is_usable(buffer) ? buffer : nullptr;
}

void buffer_clear(struct buffer *buffer)
{
    const cl_uint4 zero = {};
    if (is_usable(buffer))
        workspace_record_status(buffer->workspace,
                                clEnqueueFillBuffer(get_compute_queue(buffer->workspace),
                                                    buffer->memory, &zero, sizeof zero, 0,
                                                    buffer->bytes, 0, nullptr, nullptr),
                                "clear a buffer");
}

void buffer_write(struct buffer *buffer, size_t offset, size_t bytes, const void *source)
{
    if (is_usable(buffer) && bytes > 0)
        workspace_record_status(buffer->workspace,
                                clEnqueueWriteBuffer(get_compute_queue(buffer->workspace),
                                                     buffer->memory, CL_TRUE, offset, bytes, source,
                                                     0, nullptr, nullptr),
                                "write a buffer");
}

void buffer_read(struct buffer *buffer, size_t offset, size_t bytes, void *destination)
{
    if (is_usable(buffer) && bytes > 0)
        workspace_record_status(buffer->workspace,
                                clEnqueueReadBuffer(get_compute_queue(buffer->workspace),
                                                    buffer->memory, CL_TRUE, offset, bytes,
                                                    destination, 0, nullptr, nullptr),
                                "read a buffer");
}

static void release_kernel(void *memory)
{
    const struct kernel *kernel = memory;
    if (kernel->handle)
        clReleaseKernel(kernel->handle);
}

struct kernel *kernel_create(struct workspace *workspace, const char *files, const char *options,
                             const char *name)
{
    if (!workspace_is_live(workspace))
        return nullptr;
    cl_program program =
        program_get(workspace->device, files, options ? options : "", &workspace->error);
    workspace->has_failed = !program;
    struct kernel *kernel = workspace_allocate_resource(workspace, sizeof *kernel, release_kernel);
    if (!kernel)
        return nullptr;
    cl_int code;
    kernel->workspace = workspace;
    kernel->handle = clCreateKernel(program, name, &code);
    text_format(kernel->action, sizeof kernel->action, "run the kernel %s", name);
    return workspace_record_status(workspace, code, kernel->action) ? kernel : nullptr;
}

static cl_int set_argument(cl_kernel kernel, cl_uint index, const struct argument *argument)
{
    switch (argument->kind) {
    case ARGUMENT_BUFFER:
        return clSetKernelArg(kernel, index, sizeof(cl_mem),
                              argument->buffer ? &argument->buffer->memory : nullptr);
    case ARGUMENT_INT:
        if (argument->integer < CL_INT_MIN || argument->integer > CL_INT_MAX)
            return CL_INVALID_ARG_VALUE;
        return clSetKernelArg(kernel, index, sizeof(cl_int), &(cl_int){(cl_int)argument->integer});
    case ARGUMENT_LONG:
        return clSetKernelArg(kernel, index, sizeof(cl_long), &argument->integer);
    default:
        return clSetKernelArg(kernel, index, sizeof(cl_float), &argument->real);
    }
}

void kernel_launch(struct kernel *kernel, struct grid grid, const struct argument *arguments)
{
    if (!kernel || kernel->workspace->has_failed)
        return;
    cl_uint dimension_count = 0;
    for (; dimension_count < 3 &&
           (grid.local_size[dimension_count] || grid.global_size[dimension_count]);
         dimension_count++) {
        grid.local_size[dimension_count] = size_max(grid.local_size[dimension_count], 1);
        grid.global_size[dimension_count] =
            round_up(grid.global_size[dimension_count], grid.local_size[dimension_count]);
        if (grid.global_size[dimension_count] == 0)
            return;
    }
    cl_int code = CL_SUCCESS;
    for (cl_uint i = 0; arguments[i].kind != ARGUMENT_END && code == CL_SUCCESS; i++)
        code = set_argument(kernel->handle, i, &arguments[i]);
    if (code == CL_SUCCESS)
        code = clEnqueueNDRangeKernel(get_compute_queue(kernel->workspace), kernel->handle,
                                      dimension_count, nullptr, grid.global_size, grid.local_size,
                                      0, nullptr, nullptr);
    workspace_record_status(kernel->workspace, code, kernel->action);
}
