/* After a failed write, HDF5 skips a collective call in which the other ranks then deadlock. So the
 * executable replaces MPI_File_write_at_all, through MPI's profiling interface, with a function
 * that always reports success and defers the failure until HDF5 has returned. */
#pragma once

/* Whether a write has failed or was short since the previous call. For struct comm. */
bool mpi_interposer_take_write_failure();
