#include "cli/mpi_interposer.h"

#include <mpi.h>

static bool has_write_failed;

int MPI_File_write_at_all(MPI_File fh, MPI_Offset offset, const void *buf, int count,
                          MPI_Datatype datatype, MPI_Status *status)
{
    MPI_Status actual_status;
    MPI_Count item_bytes = 0, written_bytes = 0;
    MPI_Type_size_x(datatype, &item_bytes);
    const MPI_Count bytes = item_bytes * count;
    const bool ok =
        PMPI_File_write_at_all(fh, offset, buf, count, datatype, &actual_status) == MPI_SUCCESS;
    if (ok && bytes > 0)
        MPI_Get_elements_x(&actual_status, MPI_BYTE, &written_bytes);
    has_write_failed |= !ok || written_bytes != bytes;
    return status == MPI_STATUS_IGNORE ? MPI_SUCCESS
                                       : MPI_Status_set_elements_x(status, MPI_BYTE, bytes);
}

bool mpi_interposer_take_write_failure()
{
    const bool has_failed = has_write_failed;
    has_write_failed = false;
    return has_failed;
}
