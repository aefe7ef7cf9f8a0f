libtomolith_a_SOURCES += \
	%D%/dataset.c %D%/dataset.h \
	%D%/dataset_index.c %D%/dataset_index.h \
	%D%/directory_listing.c %D%/directory_listing.h \
	%D%/format/angle_parser.c %D%/format/angle_parser.h \
	%D%/format/angle_unit.c %D%/format/angle_unit.h \
	%D%/format/column_name.c %D%/format/column_name.h \
	%D%/format/esrf_directory.c %D%/format/esrf_directory.h \
	%D%/format/exchange.c %D%/format/exchange.h \
	%D%/format/frame_directory.c %D%/format/frame_directory.h \
	%D%/format/frame_files.c %D%/format/frame_files.h \
	%D%/format/frame_series.c %D%/format/frame_series.h \
	%D%/format/input_format.h \
	%D%/format/mantid.c %D%/format/mantid.h \
	%D%/format/metadata.c %D%/format/metadata.h \
	%D%/format/number_list.c %D%/format/number_list.h \
	%D%/format/nxtomo.c %D%/format/nxtomo.h \
	%D%/format/scan_parser.c %D%/format/scan_parser.h \
	%D%/format/shifts.c %D%/format/shifts.h \
	%D%/format/sinogram_check.c %D%/format/sinogram_check.h \
	%D%/format/stack_parser.c %D%/format/stack_parser.h \
	%D%/format/table.c %D%/format/table.h \
	%D%/frame_reader.c %D%/frame_reader.h \
	%D%/frame_validation.c %D%/frame_validation.h \
	%D%/h5_dataset.c %D%/h5_dataset.h \
	%D%/identity.c %D%/identity.h \
	%D%/input.c %D%/input.h \
	%D%/prepare.c \
	%D%/read.c \
	%D%/read_task.c %D%/read_task.h \
	%D%/rebase.c %D%/rebase.h \
	%D%/row_cache.c %D%/row_cache.h \
	%D%/scan_open.c %D%/scan_open.h \
	%D%/scan_reader.c %D%/scan_reader.h \
	%D%/scatter.c \
	%D%/state.h \
	%D%/tiles.c %D%/tiles.h \
	%D%/virtual_dataset.c %D%/virtual_dataset.h

check_PROGRAMS += tests/unit/test_input
