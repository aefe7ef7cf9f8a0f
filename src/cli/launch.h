/* Start-up shared by the commands that run a job on all ranks. */
#pragma once

#include "cli/arguments.h"
#include "driver/driver.h"

/* Starts MPI, and broadcasts the job that rank 0 read. The result is for driver_destroy. On failure
 * it is nullptr on every rank. The caller runs job_check. */
struct driver *launch_job(struct context *context, const struct arguments *arguments,
                          struct job *job, struct error *error);

/* After mpi_runtime_start, for a command that computes on a device. Sets the OpenCL drivers'
 * defaults in the environment, and warns of a rank that is bound to one core. */
void launch_prepare_device(const struct context *context);
