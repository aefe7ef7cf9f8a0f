# TOMOLITH_VKFFT, after OpenCL
# VkFFT is optional and only headers: one file up to 1.2, and a tree beside vkFFT.h from 1.3.
AC_DEFUN([TOMOLITH_VKFFT], [
AC_ARG_WITH([vkfft],
  [AS_HELP_STRING([--with-vkfft@<:@=DIR@:>@],
    [require VkFFT, from its prefix or source directory; by default it is used if found])],
  [], [with_vkfft=auto])
tomolith_found=no
AS_IF([test "$with_vkfft" != no], [
  TOMOLITH_SEARCH([VKFFT], [VkFFT], [AC_LANG_PROGRAM([[
#define VKFFT_BACKEND 3
#define CL_TARGET_OPENCL_VERSION 120
#include <vkFFT.h>]], [return VkFFTGetVersion() == 0;])], [
    AS_CASE([$with_vkfft],
      [auto | yes], [TOMOLITH_TRY([], [], [from the compiler's search paths])
                     tomolith_prefix=/usr],
      [tomolith_prefix=$with_vkfft])
    for tomolith_directory in "$tomolith_prefix"/include/@<:@vV@:>@kFFT "$tomolith_prefix/include" \
        "$tomolith_prefix/vkFFT" "$tomolith_prefix"; do
      test -f "$tomolith_directory/vkFFT.h" || continue
      TOMOLITH_TRY([-I$tomolith_directory], [], [from $tomolith_directory])
    done])])
AS_IF([test "$tomolith_found" != no],
  [TOMOLITH_ADD_FLAGS([VkFFT])
   AC_DEFINE([HAVE_VKFFT], [1], [VkFFT is available.])],
  [test "$with_vkfft" = auto || test "$with_vkfft" = no],
  [TOMOLITH_NOTE([VkFFT], [no: only the slower clFFT (libvkfft-dev has it)])],
  [AC_MSG_ERROR([VkFFT was not found. Install libvkfft-dev, or give --with-vkfft=DIR.])])
AM_CONDITIONAL([HAVE_VKFFT], [test "$tomolith_found" != no])
])
