libtomolith_a_SOURCES += \
	%D%/comm.c %D%/comm.h \
	%D%/comm_mpi.c %D%/comm_mpi.h
