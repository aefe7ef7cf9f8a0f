libtomolith_a_SOURCES += \
	%D%/canvas.c %D%/canvas.h \
	%D%/edf_read.c %D%/edf_read.h \
	%D%/fits_read.c %D%/fits_read.h \
	%D%/font.c \
	%D%/frame_file.c %D%/frame_file.h \
	%D%/frame_page.c %D%/frame_page.h \
	%D%/tiff_read.c %D%/tiff_read.h \
	%D%/tiff_write.c %D%/tiff_write.h
check_PROGRAMS += tests/unit/test_canvas
