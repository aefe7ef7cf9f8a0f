libtomolith_a_SOURCES += \
	%D%/driver.c %D%/driver.h \
	%D%/library.c %D%/library.h \
	%D%/read.c %D%/read.h \
	%D%/read_array.c %D%/read_array.h \
	%D%/read_bitshuffle.c %D%/read_bitshuffle.h \
	%D%/read_chunk.c %D%/read_chunk.h \
	%D%/read_codec.h \
	%D%/read_filters.c %D%/read_filters.h \
	%D%/read_links.c %D%/read_links.h \
	%D%/read_shuffle.c %D%/read_shuffle.h \
	%D%/read_virtual.c %D%/read_virtual.h \
	%D%/write.c %D%/write.h \
	%D%/write_collective.c %D%/write_collective.h
