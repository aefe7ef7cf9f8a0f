# TOMOLITH_HDF5, after TOMOLITH_MPI
AC_DEFUN([TOMOLITH_HDF5], [
AC_ARG_VAR([H5PCC], [parallel HDF5's compiler wrapper, whose prefix is searched])
AC_PATH_PROG([H5PCC], [h5pcc])
TOMOLITH_SEARCH([HDF5], [parallel HDF5], [AC_LANG_PROGRAM([[
#include <hdf5.h>
#if !defined(H5_HAVE_PARALLEL) || !H5_VERSION_GE(1, 10, 7)
#error too old, or serial
#endif]], [return H5Pset_fapl_mpio(H5P_DEFAULT, MPI_COMM_WORLD, MPI_INFO_NULL);])],
  [_TOMOLITH_HDF5_CANDIDATES])
AS_IF([test "$tomolith_found" = no], [_TOMOLITH_HDF5_REJECT_UNSUITABLE])
TOMOLITH_REQUIRE([HDF5], [parallel HDF5], [libhdf5-openmpi-dev], [, put your site's h5pcc on PATH])
])

AC_DEFUN([_TOMOLITH_HDF5_CANDIDATES], [
TOMOLITH_TRY([], [], [from the compiler])
tomolith_prefix=${H5PCC%/bin/*}
AS_IF([test -n "$H5PCC" && test "$tomolith_prefix" != /usr && test -f "$tomolith_prefix/include/hdf5.h"], [
  for tomolith_directory in "$tomolith_prefix/lib" "$tomolith_prefix/lib64"; do
    test -d "$tomolith_directory" || continue
    TOMOLITH_TRY([-I$tomolith_prefix/include], [-L$tomolith_directory -lhdf5], [from $tomolith_prefix])
  done])
TOMOLITH_TRY_MODULE([hdf5-openmpi])
TOMOLITH_TRY_MODULE([hdf5])
TOMOLITH_TRY([], [-lhdf5], [from the compiler's search paths])
])

# Distinguishes an installed but unsuitable HDF5 from a missing one.
AC_DEFUN([_TOMOLITH_HDF5_REJECT_UNSUITABLE], [
TOMOLITH_SEARCH([HDF5], [any HDF5], [AC_LANG_PROGRAM([@%:@include <hdf5.h>], [return H5open();])],
  [_TOMOLITH_HDF5_CANDIDATES])
AS_IF([test "$tomolith_found" != no], [AC_MSG_ERROR(m4_normalize([
  the HDF5 that was found ($tomolith_found) is serial, or older than 1.10.7.
  Install libhdf5-openmpi-dev, or use an HDF5 that was built with --enable-parallel.]))])
])
