libtomolith_a_SOURCES += \
	%D%/stage_benchmark.c %D%/stage_benchmark.h \
	%D%/transfer_benchmark.c %D%/transfer_benchmark.h \
	%D%/write_benchmark.c %D%/write_benchmark.h
