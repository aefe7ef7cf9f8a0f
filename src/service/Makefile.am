libtomolith_a_SOURCES += \
	%D%/directory.c %D%/directory.h \
	%D%/job_paths.c %D%/job_paths.h \
	%D%/job_status.c %D%/job_status.h \
	%D%/queue.c %D%/queue.h \
	%D%/result.c %D%/result.h \
	%D%/serve.c %D%/serve.h \
	%D%/spool.c %D%/spool.h \
	%D%/submit.c %D%/submit.h

dist_bin_SCRIPTS = scripts/tomolith-site-check scripts/tomolith-slurm scripts/tomolith-slurm-job
