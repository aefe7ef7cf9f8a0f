libtomolith_a_SOURCES += \
	%D%/detector.c %D%/detector.h \
	%D%/phantom.h \
	%D%/sample.c %D%/sample.h \
	%D%/writer.c %D%/writer.h
