libtomolith_a_SOURCES += \
	%D%/compute_state.c %D%/compute_state.h \
	%D%/pipeline.c %D%/pipeline.h \
	%D%/plan.c %D%/plan.h \
	%D%/scheduler.c %D%/scheduler.h \
	%D%/setup.h \
	%D%/slab_sink.h

check_PROGRAMS += tests/unit/test_pipeline tests/unit/test_plan
