/* Finds blank and partly blank frames, from three rows of each frame and more rows of the suspect
 * ones. Local. */
#pragma once

#include "input/frame_stats.h"

constexpr int MAX_PROBE_ROWS = 2;

/* Returns their count. They depend only on scan->row_count. */
size_t frame_validation_get_probe_rows(const struct scan *scan, struct range rows[MAX_PROBE_ROWS]);

constexpr int MAX_VALIDATED_ROWS = MAX_PROBE_ROWS + 1;

/* The probe rows, then one near the end of the stored frame, which a writer reaches last. Returns
 * their count. */
size_t frame_validation_get_rows(const struct scan_reader *reader,
                                 struct range rows[MAX_VALIDATED_ROWS]);

struct probe_result {
    struct frame_stats total; /* of the probe rows */
    struct frame_stats rows[MAX_VALIDATED_ROWS];
};

struct frame_validation {
    const struct scan_reader *reader;
    const struct frame_source *source; /* of some or all of the reader's frames */
    bool accepts_partly_blank; /* instead of failing on such frames; false unless the caller sets it
                                */

    /* For each frame of the source. The stacks are contiguous, so that ranks can exchange them. */
    size_t frame_count;
    struct probe_result *probe_stats[STACK_KINDS];
    bool *is_excluded[STACK_KINDS];
};

/* Release it whatever it returns. */
bool frame_validation_create(struct frame_validation *validation, const struct scan_reader *reader,
                             const struct frame_source *source, struct error *error);
void frame_validation_release(struct frame_validation *validation);

/* Fills `probe_stats` for these frames. */
bool frame_validation_probe(struct frame_validation *validation, enum stack_kind stack,
                            struct range frames, struct error *error);

/* From all `probe_stats`, fills `is_excluded` with the blank and partly blank frames and the
 * illuminated darks. Fails on blank frames unless the job tolerates them. */
bool frame_validation_evaluate(struct frame_validation *validation, struct error *error);

/* Creates the subset of the frames that are not excluded, then checks its angles if the reader has
 * them. */
bool frame_validation_select(const struct frame_validation *validation, struct frame_subset *subset,
                             struct error *error);

/* Creates reader->written. Fails on unwritten frames unless the job tolerates them. */
bool select_written_frames(struct scan_reader *reader, struct error *error);

/* All steps of a validation of reader->written, on one rank. */
bool select_valid_frames(const struct scan_reader *reader, struct frame_subset *subset,
                         struct error *error);
