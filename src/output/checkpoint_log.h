/* The file OUTPUT.progress, which rank 0 writes. It is append-only and its entries have checksums,
 * so that a kill at any moment leaves a valid prefix. */
#pragma once

#include "output/format/output_format.h"

struct checkpoint_log {
    int descriptor; /* which holds the output's lock, or -1 */
    const char *path;
    size_t valid_bytes; /* 0 if there is no log */

    /* The state after the valid entries. */
    size_t slice_count;                    /* on stable storage */
    bool is_committing;                    /* the partial output may have been renamed already */
    char replaced_directory[NAME_MAX + 1]; /* of the replaced output, to remove after the rename */

    /* Set only by checkpoint_log_read. */
    char *manifest_json;
    float *samples;                   /* the preview's, for slice_count slices */
    struct slice_checksum *checksums; /* likewise */
    size_t sample_count, repaired_pixels;
};

/* A missing file is an empty log. Another program's file is refused. Reading ends at the last
 * checkpoint within `max_slice_count`, and the next manifest removes the entries after it. */
bool checkpoint_log_read(struct checkpoint_log *log, size_t max_slice_count, struct error *error);

/* Empties the log and writes the manifest of a new partial output. */
bool checkpoint_log_restart(struct checkpoint_log *log, const char *manifest_json,
                            struct error *error);

/* Supersedes the previous manifest. Does not sync. */
bool checkpoint_log_add_manifest(struct checkpoint_log *log, const char *manifest_json,
                                 struct error *error);

/* `samples` are those since the previous call; `checksums` are indexed by slice. Does not sync. */
bool checkpoint_log_add_slices(struct checkpoint_log *log, struct progress_counts synced,
                               const float *samples, size_t sample_count,
                               const struct slice_checksum *checksums, struct error *error);

/* Before the rename. Syncs. `replaced_directory` may be empty. */
bool checkpoint_log_add_commit(struct checkpoint_log *log, const char *replaced_directory,
                               struct error *error);

/* Locks and rewrites a log that was removed while `output_path` was being written. */
bool checkpoint_log_restore(const struct context *context, struct checkpoint_log *log,
                            const char *output_path, struct error *error);

/* Any thread. */
bool checkpoint_log_sync(const struct checkpoint_log *log, struct error *error);

/* Releases the lock; removes the file if it is empty or `is_obsolete`. */
void checkpoint_log_close(struct checkpoint_log *log, bool is_obsolete);
