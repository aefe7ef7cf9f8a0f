/* The order of frame files, from the numbers and words in their names. */
#pragma once

#include "input/directory_listing.h"

struct frame_series {
    struct listing files;
    double *numbers; /* each file's running index; NAN where its name has no single one */

    /* Indices of files that do not belong with the first one; 0 if there is none. */
    size_t other_name_index;   /* its name differs in more than numbers */
    size_t other_series_index; /* that, or in a number that is no running index */

    bool is_interlaced; /* a number before the running index, such as an angle, rises and falls */
};

/* Sorts the files by running index and fills the other members. Rejects duplicate numbers, naming
 * the job key input.KEY. */
bool frame_series_sort(struct frame_series *series, const char *key, struct error *error);
void frame_series_release(struct frame_series *series);

/* Moves a minority of files that are named like x_180deg.tif or x_align_0.tif to `ignored`. */
bool frame_series_remove_alignment_frames(struct frame_series *series, struct listing *ignored,
                                          struct error *error);

/* The length of the whole words with which all paths start. They name the sample, even if that is
 * "white_oak". */
size_t names_measure_shared_prefix(const struct listing *files);

bool names_differ_only_in_numbers(const char *first, const char *second);

/* Words are runs of letters. `patterns` are shell patterns and end with nullptr; case is ignored.
 */
bool name_has_word(const char *name, const char *const *patterns);
