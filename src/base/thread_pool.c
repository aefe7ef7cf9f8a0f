#include "base/thread_pool.h"

#include "base/sizes.h"

#include <errno.h>
#include <stdlib.h>

constexpr int MAX_POOL_SIZE = 64;

struct loop {
    thread_pool_task *task;
    void *user_data;
    size_t count, started_count, running_count;
    bool has_failed;
    struct error *error;
    pthread_cond_t idle;
    struct loop *next;
};

struct thread_pool {
    size_t size;
    pthread_mutex_t lock; /* guards the members below, and the loops */
    pthread_cond_t work_available;
    struct loop *loops;
    bool is_closing;
    size_t thread_count;
    pthread_t threads[MAX_POOL_SIZE];
};

struct thread_pool *thread_pool_create(size_t size, struct error *error)
{
    struct thread_pool *pool = allocate_array(1, sizeof *pool, error);
    if (!pool)
        return nullptr;
    pool->size = size_clamp(size, 1, MAX_POOL_SIZE);
    pthread_mutex_init(&pool->lock, nullptr);
    pthread_cond_init(&pool->work_available, nullptr);
    return pool;
}

void thread_pool_destroy(struct thread_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->is_closing = true;
    pthread_cond_broadcast(&pool->work_available);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], nullptr);
    pthread_cond_destroy(&pool->work_available);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

size_t thread_pool_get_size(const struct thread_pool *pool)
{
    return pool ? pool->size : 1;
}

static bool has_pending_task(const struct loop *loop)
{
    return loop->started_count < loop->count && !loop->has_failed;
}

/* Called with the lock held, which it releases while the task runs. */
static void run_next_task(struct thread_pool *pool, struct loop *loop)
{
    struct error error;
    const size_t index = loop->started_count++;
    loop->running_count++;
    pthread_mutex_unlock(&pool->lock);
    const bool ok = loop->task(loop->user_data, index, &error);
    pthread_mutex_lock(&pool->lock);
    if (!ok && !loop->has_failed) {
        loop->has_failed = true;
        *loop->error = error;
    }
    if (--loop->running_count == 0)
        pthread_cond_signal(&loop->idle);
}

static void *run_worker(void *argument)
{
    struct thread_pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    while (!pool->is_closing) {
        struct loop *loop = pool->loops;
        while (loop && !has_pending_task(loop))
            loop = loop->next;
        if (loop)
            run_next_task(pool, loop);
        else
            pthread_cond_wait(&pool->work_available, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    return nullptr;
}

/* A failure only costs speed, because each caller runs tasks of its own loop. */
static void start_workers(struct thread_pool *pool, size_t thread_count)
{
    while (pool->thread_count < thread_count &&
           pthread_create(&pool->threads[pool->thread_count], nullptr, run_worker, pool) == 0)
        pool->thread_count++;
}

bool thread_pool_run(struct thread_pool *pool, size_t count, thread_pool_task *task,
                     void *user_data, struct error *error)
{
    if (!pool) {
        bool ok = true;
        for (size_t i = 0; ok && i < count; i++)
            ok = task(user_data, i, error);
        return ok;
    }
    struct loop loop = {.task = task, .user_data = user_data, .count = count, .error = error};
    pthread_cond_init(&loop.idle, nullptr);

    pthread_mutex_lock(&pool->lock);
    start_workers(pool, size_clamp(count, 1, pool->size) - 1);
    struct loop **link = &pool->loops;
    while (*link)
        link = &(*link)->next;
    *link = &loop;
    if (count > 1)
        pthread_cond_broadcast(&pool->work_available);

    while (has_pending_task(&loop))
        run_next_task(pool, &loop);
    while (loop.running_count > 0)
        pthread_cond_wait(&loop.idle, &pool->lock);

    for (link = &pool->loops; *link != &loop;)
        link = &(*link)->next;
    *link = loop.next;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_destroy(&loop.idle);
    return !loop.has_failed;
}

static void *run_body(void *argument)
{
    struct thread *thread = argument;
    thread->has_failed = !thread->body(thread->user_data, &thread->error);
    return nullptr;
}

bool thread_start(struct thread *thread, bool (*body)(void *user_data, struct error *error),
                  void *user_data, struct error *error)
{
    *thread = (struct thread){.body = body, .user_data = user_data};
    errno = pthread_create(&thread->handle, nullptr, run_body, thread);
    thread->is_started = errno == 0;
    return thread->is_started || fail_errno(error, STATUS_FAILED, "cannot start a thread");
}

bool thread_join(struct thread *thread, struct error *error)
{
    if (thread->is_started)
        pthread_join(thread->handle, nullptr);
    thread->is_started = false;
    if (thread->has_failed)
        *error = thread->error;
    return !thread->has_failed;
}
