# TOMOLITH_MPI
# The compiler may be an MPI wrapper itself. Otherwise the mpicc on PATH comes before pkg-config,
# so that a loaded environment module takes precedence over the system's packages.
AC_DEFUN([TOMOLITH_MPI], [
AC_ARG_VAR([MPICC], [Open MPI's compiler wrapper, which is asked for its flags])
AC_PATH_PROG([MPICC], [mpicc])
TOMOLITH_SEARCH([MPI], [MPI], [AC_LANG_PROGRAM([@%:@include <mpi.h>], [return MPI_Init(0, 0);])], [
  TOMOLITH_TRY([], [], [from the compiler])
  AS_IF([test -n "$MPICC" && $MPICC --showme:version >/dev/null 2>&1],
    [TOMOLITH_TRY([$($MPICC --showme:compile)], [$($MPICC --showme:link)], [from $MPICC])])
  TOMOLITH_TRY_MODULE([ompi-c])])
TOMOLITH_REQUIRE([MPI], [MPI], [libopenmpi-dev], [, put your site's mpicc on PATH])
])
