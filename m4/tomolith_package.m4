# Each library is tried with several sets of flags in turn, until a test program links.

# TOMOLITH_SEARCH(PREFIX, NAME, PROGRAM, CANDIDATES)
# CANDIDATES call TOMOLITH_TRY. If the user set PREFIX_CFLAGS or PREFIX_LIBS, only those are tried.
# Leaves where the library was found, or "no", in $tomolith_found.
AC_DEFUN([TOMOLITH_SEARCH], [
AC_REQUIRE([PKG_PROG_PKG_CONFIG])
AC_ARG_VAR([$1_CFLAGS], [compiler flags for $2])
AC_ARG_VAR([$1_LIBS], [linker flags for $2])
AC_MSG_CHECKING([for $2])
AC_LANG_CONFTEST([$3])
tomolith_found=no
AS_IF([test -n "$$1_CFLAGS$$1_LIBS"],
  [TOMOLITH_TRY([$$1_CFLAGS], [$$1_LIBS], [from $1_CFLAGS and $1_LIBS])],
  [$4])
rm -f conftest.$ac_ext
AC_MSG_RESULT([$tomolith_found])
])

# TOMOLITH_TRY(CFLAGS, LIBS, WHERE)
AC_DEFUN([TOMOLITH_TRY], [
AS_IF([test "$tomolith_found" = no], [
  tomolith_cflags="$1" tomolith_libs="$2"
  tomolith_saved_cppflags=$CPPFLAGS tomolith_saved_libs=$LIBS
  CPPFLAGS="$CPPFLAGS $DEPENDENCY_CFLAGS $tomolith_cflags"
  LIBS="$tomolith_libs $DEPENDENCY_LIBS $LIBS"
  AC_LINK_IFELSE([], [tomolith_found="$3"])
  CPPFLAGS=$tomolith_saved_cppflags LIBS=$tomolith_saved_libs])
])

# TOMOLITH_TRY_MODULE(MODULE)
AC_DEFUN([TOMOLITH_TRY_MODULE], [
PKG_CHECK_EXISTS([$1], [TOMOLITH_TRY([$($PKG_CONFIG --cflags $1)], [$($PKG_CONFIG --libs $1)],
  [$($PKG_CONFIG --modversion $1) from pkg-config])])
])

# TOMOLITH_ADD_FLAGS(NAME)
# Adds the flags that were found to DEPENDENCY_CFLAGS and DEPENDENCY_LIBS. Their headers count as
# system headers, and libraries outside the system's directories are found again at run time.
AC_DEFUN([TOMOLITH_ADD_FLAGS], [
for tomolith_flag in $tomolith_cflags; do
  AS_CASE([$tomolith_flag],
    [-I/usr/include | -I/usr/include/*-linux-gnu], [],
    [-I?*], [DEPENDENCY_CFLAGS="$DEPENDENCY_CFLAGS -isystem ${tomolith_flag@%:@-I}"],
    [DEPENDENCY_CFLAGS="$DEPENDENCY_CFLAGS $tomolith_flag"])
done
for tomolith_flag in $tomolith_libs; do
  AS_CASE([$tomolith_flag],
    [-L/usr/lib* | -L/lib* | -L*/stubs], [],
    [-L/*], [DEPENDENCY_LIBS="$DEPENDENCY_LIBS -Wl,-rpath,${tomolith_flag@%:@-L}"])
  DEPENDENCY_LIBS="$DEPENDENCY_LIBS $tomolith_flag"
done
AC_SUBST([DEPENDENCY_CFLAGS])
AC_SUBST([DEPENDENCY_LIBS])
TOMOLITH_NOTE([$1], [$tomolith_found])
])

# TOMOLITH_REQUIRE(PREFIX, NAME, DEBIAN-PACKAGE, [OTHER-WAYS])
AC_DEFUN([TOMOLITH_REQUIRE], [
AS_IF([test "$tomolith_found" = no],
  [AC_MSG_ERROR([$2 was not found. Install $3$4, or set $1_CFLAGS and $1_LIBS.])])
TOMOLITH_ADD_FLAGS([$2])
])

# TOMOLITH_PACKAGE(PREFIX, MODULE, DEBIAN-PACKAGE, [HEADER])
# A required library that pkg-config knows.
AC_DEFUN([TOMOLITH_PACKAGE], [
TOMOLITH_SEARCH([$1], [$2], [AC_LANG_PROGRAM([m4_ifval([$4], [@%:@include <$4>])])],
  [TOMOLITH_TRY_MODULE([$2])])
TOMOLITH_REQUIRE([$1], [$2], [$3])
])

# TOMOLITH_NOTE(LABEL, TEXT) adds a line to what TOMOLITH_SUMMARY prints.
AC_DEFUN([TOMOLITH_NOTE], [tomolith_summary="$tomolith_summary
$(printf '  %-18s %s' "$1" "$2")"])

AC_DEFUN([TOMOLITH_SUMMARY], [AC_MSG_NOTICE([$PACKAGE_STRING is ready for make:$tomolith_summary])])
