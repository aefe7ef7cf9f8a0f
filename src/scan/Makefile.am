libtomolith_a_SOURCES += \
	%D%/angles.c %D%/angles.h \
	%D%/column_crop.c %D%/column_crop.h \
	%D%/frame_source.c %D%/frame_source.h \
	%D%/frame_subset.c %D%/frame_subset.h \
	%D%/memory_source.c %D%/memory_source.h \
	%D%/optics.c %D%/optics.h \
	%D%/scan.c %D%/scan.h \
	%D%/shifts.c %D%/shifts.h
