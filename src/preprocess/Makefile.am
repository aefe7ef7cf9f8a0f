libtomolith_a_SOURCES += \
	%D%/binning.c \
	%D%/correct.c %D%/correct.h \
	%D%/flat_field.c %D%/flat_field.h \
	%D%/image_view.h \
	%D%/outliers.c %D%/outliers.h \
	%D%/phase.c %D%/phase.h \
	%D%/preprocess.c %D%/preprocess.h \
	%D%/stage.h \
	%D%/stage_list.c %D%/stage_list.h \
	%D%/stripe_remover.h \
	%D%/stripes.c %D%/stripes.h \
	%D%/stripes_dense.c %D%/stripes_dense.h \
	%D%/stripes_detecting.c \
	%D%/stripes_sorting.c %D%/stripes_sorting.h \
	%D%/tilt.c \
	%D%/vertical_shift.c

check_PROGRAMS += tests/unit/test_preprocess
EXTRA_DIST += tests/unit/device_fixture.h tests/unit/preprocess_fixture.h
