/* For the code that has an MPI communicator, or needs one. */
#pragma once

#include <mpi.h>
#include <stddef.h>

struct comm {
    MPI_Comm handle;
    size_t rank, size, local_rank, local_size;

    /* Optional, for an executable that defers the failures of MPI_File_write_at_all: whether one
     * has occurred since the previous call. Without it, a failed write can deadlock in HDF5. */
    bool (*take_write_failure)();
};

/* Collective. MPI must be initialised, and `handle` must outlive the result. */
struct comm comm_from_handle(MPI_Comm handle);
