libtomolith_a_SOURCES += \
	%D%/device.c %D%/device.h \
	%D%/device_list.c %D%/device_list.h \
	%D%/fft.c \
	%D%/fft_backend.h \
	%D%/fft_clfft.c \
	%D%/internal.h \
	%D%/opencl.c %D%/opencl.h \
	%D%/profiler.c %D%/profiler.h \
	%D%/program.c \
	%D%/sources.c %D%/sources.h \
	%D%/traits.h \
	%D%/transfer.c %D%/transfer.h \
	%D%/workspace.c %D%/workspace.h
if HAVE_VKFFT
libtomolith_a_SOURCES += %D%/fft_vkfft.c
endif

check_PROGRAMS += tests/unit/test_device
