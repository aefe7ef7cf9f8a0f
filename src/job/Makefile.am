libtomolith_a_SOURCES += \
	%D%/device_selection.h \
	%D%/job.c %D%/job.h \
	%D%/keys.c %D%/keys.h \
	%D%/number.c %D%/number.h \
	%D%/paths.c %D%/paths.h \
	%D%/settings.h \
	%D%/value.c %D%/value.h \
	%D%/yaml_read.c %D%/yaml_read.h \
	%D%/yaml_write.c %D%/yaml_write.h

examplesdir = $(pkgdatadir)/examples
dist_examples_DATA = \
	conf/absorption.yaml \
	conf/cluster.yaml \
	conf/custom-layout.yaml \
	conf/half-acquisition.yaml \
	conf/phase-contrast.yaml \
	conf/quick-look.yaml

check_PROGRAMS += tests/unit/test_job tests/unit/test_job_yaml
