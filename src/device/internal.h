/* The types that are opaque outside this directory, and the functions private to it. */
#pragma once

#include "device/device_list.h"
#include "device/opencl.h"

#include <pthread.h>

enum queue_role { QUEUE_UPLOAD, QUEUE_COMPUTE, QUEUE_DOWNLOAD, QUEUE_ROLE_COUNT };

struct device {
    struct device_entry entry;
    cl_device_id id;
    cl_context context;
    cl_command_queue queues[QUEUE_ROLE_COUNT];
    struct program *programs;
    char failed_program[128]; /* source files of the last failed build, or empty */
    struct fft_plan *plans;
    pthread_mutex_t pinned_cache_lock;
    struct pinned *pinned_cache;
};

struct workspace {
    struct device *device; /* nullptr when sizing */
    struct device_traits traits;
    enum fft_library fft_library;
    size_t total_bytes, max_buffer_bytes;
    struct resource *resources;
    struct profiler *profiler;
    bool has_failed;
    struct error error;
};

struct buffer {
    struct workspace *workspace;
    cl_mem memory;
    size_t bytes;
};

/* As opencl_check, but stores the error in the workspace. False once the workspace has failed. */
bool workspace_record_status(struct workspace *workspace, cl_int code, const char *action);

/* As workspace_allocate; `release` is called on the memory before it is freed, newest first. */
void *workspace_allocate_resource(struct workspace *workspace, size_t bytes,
                                  void (*release)(void *memory));

/* The device owns the result. */
cl_program program_get(struct device *device, const char *files, const char *options,
                       struct error *error);

void program_cache_clear(struct device *device);
void fft_plan_cache_clear(struct device *device);
void pinned_cache_clear(struct device *device);
