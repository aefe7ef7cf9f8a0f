AC_PREREQ([2.69])
AC_INIT([tomolith], [0.1.0])
AC_CONFIG_SRCDIR([src/cli/main.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

TOMOLITH_COMPILER
AC_SUBST([ARFLAGS], [cr]) dnl Automake's cru makes ar warn.
AM_PROG_AR
AC_PROG_RANLIB
AC_SEARCH_LIBS([cos], [m])
AC_SEARCH_LIBS([pthread_create], [pthread])
m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg-config's macros are missing: install pkg-config])])
PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"], [AC_MSG_ERROR([pkg-config was not found. Install pkg-config.])])
TOMOLITH_NOTE([prefix], [$(test "$prefix" = NONE && echo "$ac_default_prefix" || echo "$prefix")])
TOMOLITH_NOTE([compiler], [$CC $CFLAGS])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

TOMOLITH_MPI
TOMOLITH_HDF5
TOMOLITH_PACKAGE([OPENCL], [OpenCL], [ocl-icd-opencl-dev], [CL/cl.h])
TOMOLITH_PACKAGE([CLFFT], [clFFT], [libclfft-dev])
TOMOLITH_PACKAGE([YAML], [yaml-0.1], [libyaml-dev])
TOMOLITH_PACKAGE([TIFF], [libtiff-4], [libtiff-dev])
TOMOLITH_PACKAGE([CFITSIO], [cfitsio], [libcfitsio-dev], [fitsio.h])
TOMOLITH_PACKAGE([PNG], [libpng], [libpng-dev])
TOMOLITH_PACKAGE([CJSON], [libcjson], [libcjson-dev])
TOMOLITH_PACKAGE([KISSFFT], [kissfft-float], [libkissfft-dev])
TOMOLITH_PACKAGE([DEFLATE], [libdeflate], [libdeflate-dev])
TOMOLITH_PACKAGE([LZ4], [liblz4], [liblz4-dev])
TOMOLITH_PACKAGE([ZSTD], [libzstd], [libzstd-dev])
TOMOLITH_PACKAGE([BLOSC], [blosc], [libblosc-dev])

TOMOLITH_VKFFT
TOMOLITH_TEST_TOOLS

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
TOMOLITH_SUMMARY
