/* Preloaded to make every device report compute capability 8, with a replacement for the tensor
 * kernel's source. The replacement fails to build on the rank in MOCK_FAILING_RANK. On other ranks
 * it builds and writes no voxels, so a volume shows whether any rank used it. */
#define CL_TARGET_OPENCL_VERSION 120

#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define REAL(function) ((typeof(function) *)dlsym(RTLD_NEXT, #function))

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info param_name, size_t param_value_size,
                       void *param_value, size_t *param_value_size_ret)
{
    if (param_name != CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV)
        return REAL(clGetDeviceInfo)(device, param_name, param_value_size, param_value,
                                     param_value_size_ret);
    if (param_value)
        *(cl_uint *)param_value = 8;
    if (param_value_size_ret)
        *param_value_size_ret = sizeof(cl_uint);
    return CL_SUCCESS;
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **strings,
                                     const size_t *lengths, cl_int *errcode_ret)
{
    const char *rank = getenv("PMIX_RANK"), *failing_rank = getenv("MOCK_FAILING_RANK");
    const bool should_fail = failing_rank && strcmp(rank ? rank : "0", failing_rank) == 0;
    /* Each source follows a #line directive with its file's name. */
    if (!lengths && count >= 2 && strstr(strings[count - 2], "backproject_tensor.cl"))
        strings[count - 1] = should_fail ? "#error mock compiler failure\n"
                                         : "__kernel void backproject(BACKPROJECT_PARAMETERS) {}\n";
    return REAL(clCreateProgramWithSource)(context, count, strings, lengths, errcode_ret);
}
