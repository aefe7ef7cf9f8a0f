/* Detects a launcher, and initialises and finalises MPI. */
#pragma once

#include "base/context.h"
#include "base/error.h"

/* These two are valid before mpi_runtime_start. */
bool mpi_runtime_has_launcher();
bool mpi_runtime_is_secondary_rank();

/* If there is a launcher, initialises MPI, sets context->comm and mutes all ranks but 0. */
bool mpi_runtime_start(struct context *context, struct error *error);
void mpi_runtime_stop(struct context *context);
