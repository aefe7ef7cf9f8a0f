# TOMOLITH_TEST_TOOLS
# Only `make check` needs these.
AC_DEFUN([TOMOLITH_TEST_TOOLS], [
PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka="no: install libcmocka-dev"])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])
TOMOLITH_NOTE([unit tests], [$have_cmocka])
])
