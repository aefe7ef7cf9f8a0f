/* The output's final path: what exists there, and how a finished partial output replaces it. Local.
 */
#pragma once

#include "output/checkpoint_log.h"
#include "output/manifest.h"
#include "output/output_paths.h"

/* Refuses what the request may not replace. The caller clears `*existing`. */
bool commit_check_destination(const char *path, const struct output_request *request,
                              struct manifest *existing, bool *is_complete, struct error *error);

/* Renames the synced partial output, and removes what it replaces. */
bool commit_partial_output(const struct context *context, const struct output_paths *paths,
                           const struct output_request *request, struct checkpoint_log *log,
                           struct error *error);

/* Completes that removal, also for a job that was killed before it, and logs a failure. Keeps
 * `used_directory`, the data directory of the output at `path`, which may be empty. */
void commit_remove_replaced(const struct context *context, const char *path,
                            const char *used_directory, const struct checkpoint_log *log);
