#pragma once

/* Sets the OpenCL drivers' defaults in the environment. Call it before the first use of OpenCL,
 * while no other thread reads the environment. */
void opencl_environment_set_defaults();
