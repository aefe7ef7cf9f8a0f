#include "comm/comm_mpi.h"

struct comm comm_from_handle(MPI_Comm handle)
{
    int rank, size, local_rank, local_size;
    MPI_Comm node;
    MPI_Comm_rank(handle, &rank);
    MPI_Comm_size(handle, &size);
    MPI_Comm_split_type(handle, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &local_rank);
    MPI_Comm_size(node, &local_size);
    MPI_Comm_free(&node);
    return (struct comm){handle, (size_t)rank, (size_t)size, (size_t)local_rank, (size_t)local_size,
                         nullptr};
}
