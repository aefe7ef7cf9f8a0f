tomolith_SOURCES += \
	%D%/arguments.c %D%/arguments.h \
	%D%/bench.c \
	%D%/center.c \
	%D%/command.h \
	%D%/command_table.c %D%/command_table.h \
	%D%/console.c %D%/console.h \
	%D%/devices.c \
	%D%/dry_run.c %D%/dry_run.h \
	%D%/help.c %D%/help.h \
	%D%/inspect.c \
	%D%/job_file.c %D%/job_file.h \
	%D%/launch.c %D%/launch.h \
	%D%/main.c \
	%D%/mpi_interposer.c %D%/mpi_interposer.h \
	%D%/mpi_runtime.c %D%/mpi_runtime.h \
	%D%/opencl_environment.c %D%/opencl_environment.h \
	%D%/phantom.c \
	%D%/reconstruct.c \
	%D%/reference_bash.c %D%/reference_bash.h \
	%D%/reference_keys.c %D%/reference_keys.h \
	%D%/reference_man.c %D%/reference_man.h \
	%D%/scan_report.c %D%/scan_report.h \
	%D%/serve.c \
	%D%/signals.c %D%/signals.h \
	%D%/slurm.c %D%/slurm.h \
	%D%/status.c \
	%D%/stop.c \
	%D%/submit.c \
	%D%/sweep.c

completiondir = $(datadir)/bash-completion/completions
completion_DATA = completion/tomolith
nodist_man1_MANS = tomolith.1
CLEANFILES += completion/tomolith tomolith.1
completion/tomolith: tomolith$(EXEEXT)
	$(AM_V_GEN)$(MKDIR_P) completion && ./tomolith reference bash >$@.tmp && mv $@.tmp $@
tomolith.1: tomolith$(EXEEXT)
	$(AM_V_GEN)./tomolith reference man >$@.tmp && mv $@.tmp $@

check_PROGRAMS += tests/unit/test_arguments
tests_unit_test_arguments_SOURCES = tests/unit/test_arguments.c %D%/arguments.c
