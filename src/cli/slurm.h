/* Queries on Slurm's environment variables, for mpi_runtime.c. */
#pragma once

#include "base/error.h"

#include <stddef.h>

/* Whether PMIX_RANK or PMI_RANK, if set, describes another process, such as the shell of
 * `srun --pty bash`. */
bool slurm_is_rank_inherited();

/* Whether srun started a step of one task. */
bool slurm_is_single_task();

/* Fails if srun started another number of tasks than MPI joined: each would run the whole job. */
bool slurm_check_tasks(size_t rank_count, struct error *error);
