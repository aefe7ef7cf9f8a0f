/* The OpenCL API, and its error codes. */
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "base/error.h"

/* True for CL_SUCCESS; otherwise the error names `action` and `code`. */
bool opencl_check(cl_int code, const char *action, struct error *error);
