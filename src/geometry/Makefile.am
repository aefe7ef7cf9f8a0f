libtomolith_a_SOURCES += \
	%D%/geometry.c %D%/geometry.h \
	%D%/recon_params.c %D%/recon_params.h \
	%D%/slice_selection.h
