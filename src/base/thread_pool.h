/* A pool of threads for parallel loops, and single threads with a task of their own. */
#pragma once

#include "base/error.h"

#include <pthread.h>
#include <stddef.h>

/* A nullptr pool runs loops on the calling thread. */
struct thread_pool;

/* `size` counts the threads that run one loop, its caller included. They start on demand. */
struct thread_pool *thread_pool_create(size_t size, struct error *error);

/* No loop may be running. Accepts nullptr. */
void thread_pool_destroy(struct thread_pool *pool);

size_t thread_pool_get_size(const struct thread_pool *pool);

typedef bool thread_pool_task(void *user_data, size_t index, struct error *error);

/* Runs task(user_data, 0..count-1) on the pool and the calling thread, and waits. The first failure
 * cancels the tasks that have not started. Several threads, and tasks themselves, may run loops at
 * once. */
bool thread_pool_run(struct thread_pool *pool, size_t count, thread_pool_task *task,
                     void *user_data, struct error *error);

struct thread {
    bool (*body)(void *user_data, struct error *error);
    void *user_data;
    pthread_t handle;
    bool is_started, has_failed;
    struct error error;
};

bool thread_start(struct thread *thread, bool (*body)(void *user_data, struct error *error),
                  void *user_data, struct error *error);

/* Waits, and returns the body's result. True for a zeroed thread that never started. */
bool thread_join(struct thread *thread, struct error *error);
