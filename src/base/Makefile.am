libtomolith_a_SOURCES += \
	%D%/base64.c %D%/base64.h \
	%D%/cgroup.c %D%/cgroup.h \
	%D%/channel.c %D%/channel.h \
	%D%/clock.c %D%/clock.h \
	%D%/context.c %D%/context.h \
	%D%/dtype.c %D%/dtype.h \
	%D%/error.c %D%/error.h \
	%D%/file.c %D%/file.h \
	%D%/host.c %D%/host.h \
	%D%/index_list.h \
	%D%/memory.c %D%/memory.h \
	%D%/order.c %D%/order.h \
	%D%/random.h \
	%D%/sizes.c %D%/sizes.h \
	%D%/text.c %D%/text.h \
	%D%/thread_pool.c %D%/thread_pool.h

check_PROGRAMS += tests/unit/test_cgroup
