libtomolith_a_SOURCES += \
	%D%/binding.c %D%/binding.h \
	%D%/contact_sheet.c %D%/contact_sheet.h \
	%D%/driver.c %D%/driver.h \
	%D%/normalization.c %D%/normalization.h \
	%D%/reconstruct.c %D%/reconstruct.h \
	%D%/report.c %D%/report.h \
	%D%/run.c %D%/run.h \
	%D%/run_shifts.c %D%/run_shifts.h \
	%D%/sweep.c %D%/sweep.h \
	%D%/sweep_request.c %D%/sweep_request.h \
	%D%/value_range.c %D%/value_range.h
