libtomolith_a_SOURCES += \
	%D%/air.c %D%/air.h \
	%D%/autofocus.c %D%/autofocus.h \
	%D%/axis_estimate.c %D%/axis_estimate.h \
	%D%/band_profiles.c %D%/band_profiles.h \
	%D%/beam_levels.c %D%/beam_levels.h \
	%D%/center.c %D%/center.h \
	%D%/clean_views.c \
	%D%/consistency.c %D%/consistency.h \
	%D%/displacement.c %D%/displacement.h \
	%D%/fit.c \
	%D%/focus.c %D%/focus.h \
	%D%/host_fft.c %D%/host_fft.h \
	%D%/invariants.c %D%/invariants.h \
	%D%/match.c \
	%D%/moments.c %D%/moments.h \
	%D%/pairs.c %D%/pairs.h \
	%D%/peak_density.c %D%/peak_density.h \
	%D%/profiles.c %D%/profiles.h \
	%D%/range_check.c %D%/range_check.h \
	%D%/read_views.c \
	%D%/recorded_shifts.c %D%/recorded_shifts.h \
	%D%/registration.c %D%/registration.h \
	%D%/sample_stats.c \
	%D%/seams.c %D%/seams.h \
	%D%/search.h \
	%D%/series.c %D%/series.h \
	%D%/sharpness.c %D%/sharpness.h \
	%D%/shift_estimate.c %D%/shift_estimate.h \
	%D%/taps.c \
	%D%/turn_check.c %D%/turn_check.h

check_PROGRAMS += tests/unit/test_center
tests_unit_test_center_SOURCES = \
	tests/unit/synthetic_scan.c tests/unit/synthetic_scan.h \
	tests/unit/test_center.c
