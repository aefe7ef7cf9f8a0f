/* Frames in TIFF, FITS and EDF files. */
#pragma once

#include "input/format/frame_series.h"
#include "input/format/scan_parser.h"

/* Whether an input.* value is a frame file, a directory or a pattern. */
bool is_frame_file_address(const char *address);

/* Appends the pages of the files that `address` names. A single page of projections is a sinogram.
 */
bool frame_files_add_address(struct scan_parser *parser, const char *address, enum stack_kind stack,
                             struct frame_list *list, struct error *error);

/* Removes alignment frames from projections, then calls frame_series_sort. */
bool frame_files_sort_series(struct scan_parser *parser, struct frame_series *series,
                             enum stack_kind stack, struct error *error);

/* Rejects the series because the file at `other_index` does not belong with the first. */
bool frame_files_reject_mixed_series(const struct frame_series *series, size_t other_index,
                                     enum stack_kind stack, struct error *error);

/* Appends the pages of a sorted series. Numbers that are missing from the projections' names, and
 * are not among the `reference_numbers` of flats and darks, become frames that were never written.
 */
bool frame_files_add_series(struct scan_parser *parser, const struct frame_series *series,
                            const double *reference_numbers, size_t reference_count,
                            enum stack_kind stack, struct frame_list *list, struct error *error);

/* Consecutive frames in files whose names differ only in numbers. */
struct file_sequence {
    const char *first_path, *last_path;
    size_t frame_count;
};

/* Finds the sequence that starts at frame `*index` of `scan` or later, and advances `*index` past
 * it. */
bool frame_files_find_sequence(const struct scan_reader *scan_reader, const struct scan *scan,
                               enum stack_kind stack, size_t *index,
                               struct file_sequence *sequence);

/* The file of the first or the last projection; nullptr unless each projection is a page. */
const char *frame_files_get_end_path(const struct scan_reader *scan_reader, const struct scan *scan,
                                     bool is_last);
