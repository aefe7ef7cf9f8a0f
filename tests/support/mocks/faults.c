/* Preloaded by the tests to make one rank fail or slow down during a job, or report other device
 * properties.
 *
 * FAULT names the fault, FAULT_RANK the rank (0 by default), and FAULT_MARKER a file that is
 * created at the first injection. If that file exists at startup, no fault is injected. */
#define CL_TARGET_OPENCL_VERSION 120

#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#define REAL(function) ((typeof(function) *)dlsym(RTLD_NEXT, #function))

constexpr int DOWNLOADS_BEFORE_FAULT = 4;
constexpr int DELAY_MICROSECONDS = 250000;
constexpr int SMALL_DEVICE_BYTES = 10000000;

static const char *fault = "", *marker_path = "";
static atomic_int download_count;

static const char *get_variable(const char *name, const char *fallback)
{
    const char *value = getenv(name);
    return value ? value : fallback;
}

[[gnu::constructor]] static void configure_fault()
{
    marker_path = get_variable("FAULT_MARKER", "");
    if (strcmp(get_variable("PMIX_RANK", "0"), get_variable("FAULT_RANK", "0")) == 0 &&
        access(marker_path, F_OK) != 0)
        fault = get_variable("FAULT", "");
}

static bool inject_fault(const char *name, bool is_due)
{
    if (!is_due || strcmp(fault, name) != 0)
        return false;
    const int file = creat(marker_path, 0644);
    if (file >= 0)
        close(file);
    return true;
}

static bool is_mid_job()
{
    return download_count > DOWNLOADS_BEFORE_FAULT;
}

static bool path_contains(int descriptor, const char *substring)
{
    char link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    return readlink(link, path, sizeof path - 1) > 0 && strstr(path, substring);
}

ssize_t pread(int fd, void *buf, size_t nbytes, off_t offset)
{
    if (!inject_fault("read", is_mid_job() && path_contains(fd, "/scan.h5")))
        return REAL(pread)(fd, buf, nbytes, offset);
    errno = EIO;
    return -1;
}

ssize_t preadv(int fd, const struct iovec *iovec, int count, off_t offset)
{
    if (!inject_fault("read", is_mid_job() && path_contains(fd, "/scan.h5")))
        return REAL(preadv)(fd, iovec, count, offset);
    errno = EIO;
    return -1;
}

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    if (!inject_fault("write", is_mid_job() && path_contains(fd, "/volume")))
        return REAL(pwrite)(fd, buf, n, offset);
    errno = ENOSPC;
    return -1;
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info param_name, size_t param_value_size,
                       void *param_value, size_t *param_value_size_ret)
{
    if (inject_fault("other uuid", param_value && param_name == CL_DEVICE_UUID_KHR)) {
        memset(param_value, 'u', param_value_size);
        return CL_SUCCESS;
    }
    const cl_int code = REAL(clGetDeviceInfo)(device, param_name, param_value_size, param_value,
                                              param_value_size_ret);
    if (inject_fault("other type", param_value && param_name == CL_DEVICE_TYPE))
        *(cl_device_type *)param_value ^= CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU;
    if (inject_fault("small device", param_value && param_name == CL_DEVICE_GLOBAL_MEM_SIZE))
        *(cl_ulong *)param_value = SMALL_DEVICE_BYTES;
    return code;
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host_ptr,
                      cl_int *errcode_ret)
{
    if (!inject_fault("memory", true))
        return REAL(clCreateBuffer)(context, flags, size, host_ptr, errcode_ret);
    if (errcode_ret)
        *errcode_ret = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    return nullptr;
}

cl_int clEnqueueReadBuffer(cl_command_queue command_queue, cl_mem buffer, cl_bool blocking_read,
                           size_t offset, size_t size, void *ptr, cl_uint num_events_in_wait_list,
                           const cl_event *event_wait_list, cl_event *event)
{
    static _Atomic(cl_command_queue) lost_queue;
    download_count += !blocking_read; /* only slice downloads are non-blocking */
    if (inject_fault("delay", is_mid_job()))
        usleep(DELAY_MICROSECONDS);
    if (inject_fault("crash", is_mid_job()))
        raise(SIGKILL);
    /* A lost device stays lost until its queue is recreated. */
    if (inject_fault("device", is_mid_job() && !lost_queue)) {
        REAL(clRetainCommandQueue)(command_queue); /* so that no new queue gets its address */
        lost_queue = command_queue;
    }
    if (command_queue == lost_queue)
        return CL_OUT_OF_RESOURCES;
    return REAL(clEnqueueReadBuffer)(command_queue, buffer, blocking_read, offset, size, ptr,
                                     num_events_in_wait_list, event_wait_list, event);
}
