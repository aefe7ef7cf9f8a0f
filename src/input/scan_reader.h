/* A scan as one rank has opened it: its description, and the location of its frames. Local. */
#pragma once

#include "base/context.h"
#include "input/dataset_index.h"
#include "input/directory_listing.h"
#include "job/job.h"
#include "scan/column_crop.h"
#include "scan/frame_subset.h"

constexpr int MAX_PROBLEMS = 8;

/* Must not be copied: `selected` points to it. */
struct scan_reader {
    const struct context *context;
    struct scan scan;             /* of all frames in `lists` */
    struct frame_subset selected; /* reads those that the job selects */
    struct frame_subset written;  /* of these, the written ones; zeroed if the job rejects them */
    struct column_crop cropped;   /* the job's columns of `written`; zeroed if that is rejected */
    struct dataset_index dataset_index;
    struct frame_list lists[STACK_KINDS];
    struct listing ignored_files; /* frame files that are in no stack, such as alignment frames */
    bool is_upside_down;
    bool needs_open_beam; /* counts without flats: the open beam is estimated from the frames */
    unsigned tolerate;
    enum signal_kind signal;

    const char *format_name;
    char entry[PATH_MAX], angle_source[512];
    size_t problem_count;
    struct error problems[MAX_PROBLEMS];
};

void scan_reader_release(struct scan_reader *scan_reader);

/* Appends `error` to the problems unless `ok`. Returns `ok`. */
bool scan_reader_record_problem(struct scan_reader *scan_reader, bool ok,
                                const struct error *error);

/* Fills the stacks, the frames' indices and times and the flat groups of `scan` from the parsed
 * `lists`, and allocates its angles. */
bool scan_reader_describe_frames(struct scan_reader *scan_reader, struct error *error);

/* `scan` is scan_reader->scan or a selection from it. */
static inline const struct frame *scan_reader_get_frame(const struct scan_reader *scan_reader,
                                                        const struct scan *scan,
                                                        enum stack_kind stack, size_t index)
{
    return &scan_reader->lists[stack].frames[scan->file_indices[stack][index]];
}
