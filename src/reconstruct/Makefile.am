libtomolith_a_SOURCES += \
	%D%/fbp.c %D%/fbp.h \
	%D%/filter_response.c %D%/filter_response.h \
	%D%/gridding.c %D%/gridding.h \
	%D%/method.h \
	%D%/method_registry.c %D%/method_registry.h \
	%D%/paired_rows.h \
	%D%/projection_fft.c %D%/projection_fft.h \
	%D%/projection_filter.c %D%/projection_filter.h \
	%D%/projector.c %D%/projector.h \
	%D%/quantizer.c %D%/quantizer.h \
	%D%/sinogram_slab.c %D%/sinogram_slab.h
