libtomolith_a_SOURCES += \
	%D%/checkpoint_log.c %D%/checkpoint_log.h \
	%D%/checksum.c %D%/checksum.h \
	%D%/commit.c %D%/commit.h \
	%D%/format/format_table.c %D%/format/format_table.h \
	%D%/format/hdf5_parts.c \
	%D%/format/hdf5_single.c \
	%D%/format/output_format.h \
	%D%/format/storage.c %D%/format/storage.h \
	%D%/format/tiff_slices.c \
	%D%/manifest.c %D%/manifest.h \
	%D%/nexus_metadata.c %D%/nexus_metadata.h \
	%D%/output.c %D%/output.h \
	%D%/output_lock.c %D%/output_lock.h \
	%D%/output_paths.c %D%/output_paths.h \
	%D%/output_shape.h \
	%D%/output_types.h \
	%D%/partial_output.c %D%/partial_output.h \
	%D%/permissions.c %D%/permissions.h \
	%D%/preview.c %D%/preview.h \
	%D%/siblings.c %D%/siblings.h \
	%D%/stop_request.c %D%/stop_request.h \
	%D%/writer_pool.c %D%/writer_pool.h

check_PROGRAMS += tests/unit/test_output
