/* Copies between pinned host memory and the device, on queues of their own, so that they overlap
 * with a workspace's work. Any thread may call these. */
#pragma once

#include "device/workspace.h"

/* A marker in a queue. nullptr counts as complete. */
struct event;

/* Releases *destination, and makes it another reference to `source`, which may be nullptr. */
void event_copy(struct event **destination, struct event *source);
bool event_wait(struct event *event, struct error *error);

/* For the workspace's own thread. Makes later work wait for `event`. */
void workspace_enqueue_wait(struct workspace *workspace, struct event *event);

/* Likewise. Flushes the queue, and replaces *event with the completion of the work so far. */
void workspace_record_event(struct workspace *workspace, struct event **event);

struct pinned;

/* Pinning is slow, so the device caches released blocks for later jobs. */
struct pinned *pinned_acquire(struct device *device, size_t bytes, struct error *error);
void pinned_release(struct pinned *pinned);
void *pinned_get_memory(const struct pinned *pinned);

/* These start a copy, and replace *completion with its event. */
bool transfer_upload(const struct pinned *source, struct buffer *destination, size_t bytes,
                     struct event *dependency, struct event **completion, struct error *error);
bool transfer_download(const struct buffer *source, size_t offset, struct pinned *destination,
                       size_t bytes, struct event **completion, struct error *error);
