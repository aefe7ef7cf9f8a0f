# TOMOLITH_COMPILER
# Unless CC is set, takes the first compiler on PATH that is new enough.
AC_DEFUN([TOMOLITH_COMPILER], [
AC_REQUIRE([_TOMOLITH_CHOOSE_COMPILER])
AC_REQUIRE([AC_PROG_CC])
AC_COMPILE_IFELSE([AC_LANG_SOURCE([_TOMOLITH_COMPILER_PROBE])], [], [AC_MSG_ERROR(m4_normalize([
  $CC is too old. Install GCC 16 or clang 19, or a later one, and name it with CC=.]))])
])

AC_DEFUN([_TOMOLITH_CHOOSE_COMPILER], [
for tomolith_compiler in gcc gcc-16 clang clang-22 clang-19; do
  test -z "$CC" || break
  AS_IF([echo '_TOMOLITH_COMPILER_PROBE' | $tomolith_compiler -E - >/dev/null 2>&1],
    [CC=$tomolith_compiler])
done
])

m4_define([_TOMOLITH_COMPILER_PROBE], [[
#if __GNUC__ < 16 && __clang_major__ < 19
#error too old
#endif
typedef int new_enough;]])
