/* Threads that write queued slices in FIFO order, each thread one slice at a time. */
#pragma once

#include "base/thread_pool.h"
#include "pipeline/slab_sink.h"

struct writer_pool;

typedef bool slice_writer(void *user_data, size_t slice, const void *voxels, struct error *error);

/* The writer threads are separate from `thread_pool`, whose size only determines their number. */
size_t writer_pool_count_threads(const struct thread_pool *thread_pool);

struct writer_pool *writer_pool_create(const struct thread_pool *thread_pool, slice_writer *write,
                                       void *user_data, size_t slice_bytes, struct error *error);

/* Releases the queued slabs without writing them. Accepts nullptr. */
void writer_pool_destroy(struct writer_pool *pool);

/* Does not block. Returns the failure of an earlier slice, if there was one. Slabs must be in
 * ascending order, and are released in any case. */
bool writer_pool_enqueue(struct writer_pool *pool, const struct slab *slab, struct error *error);

/* Any thread. Waits until no slice before `end_slice` is in the queue. */
bool writer_pool_wait(struct writer_pool *pool, size_t end_slice, struct error *error);
