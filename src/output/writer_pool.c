#include "output/writer_pool.h"

#include <stdlib.h>
#include <sys/resource.h>

constexpr int MAX_THREADS = 16;
constexpr int WRITER_NICENESS = 10;

struct queued_slab {
    struct slab slab;
    size_t next_slice, unfinished_count;
    struct queued_slab *next;
};

struct writer_pool {
    slice_writer *write;
    void *user_data;
    size_t slice_bytes;
    struct thread threads[MAX_THREADS];

    pthread_mutex_t lock;
    pthread_cond_t slab_queued, slab_finished;
    struct queued_slab *head;
    bool is_closing, has_failed;
    struct error error;
};

size_t writer_pool_count_threads(const struct thread_pool *thread_pool)
{
    return size_min(thread_pool_get_size(thread_pool), MAX_THREADS);
}

/* The functions down to run_writer are called with the lock held. */
static struct queued_slab *find_pending_slab(const struct writer_pool *pool)
{
    struct queued_slab *entry = pool->head;
    while (entry && entry->next_slice == entry->slab.range.end)
        entry = entry->next;
    return entry;
}

static struct queued_slab **find_link(struct writer_pool *pool, const struct queued_slab *entry)
{
    struct queued_slab **link = &pool->head;
    while (*link != entry)
        link = &(*link)->next;
    return link;
}

static bool check_no_failure(const struct writer_pool *pool, struct error *error)
{
    if (pool->has_failed)
        *error = pool->error;
    return !pool->has_failed;
}

static void write_next_slice(struct writer_pool *pool, struct queued_slab *entry,
                             struct error *error)
{
    const size_t slice = entry->next_slice++;
    const char *voxels =
        (const char *)entry->slab.voxels + (slice - entry->slab.range.first) * pool->slice_bytes;
    if (!pool->has_failed && !pool->is_closing) {
        pthread_mutex_unlock(&pool->lock);
        const bool ok = pool->write(pool->user_data, slice, voxels, error);
        pthread_mutex_lock(&pool->lock);
        if (!ok && !pool->has_failed) {
            pool->has_failed = true;
            pool->error = *error;
        }
    }
    if (--entry->unfinished_count > 0)
        return;
    slab_release(&entry->slab);
    *find_link(pool, entry) = entry->next;
    free(entry);
    pthread_cond_broadcast(&pool->slab_finished);
}

static bool run_writer(void *user_data, struct error *error)
{
    struct writer_pool *pool = user_data;
    /* Writers have a lower priority than readers, whose loops wait for their slowest thread. On
     * Linux this affects only the calling thread. */
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + WRITER_NICENESS);
    pthread_mutex_lock(&pool->lock);
    for (struct queued_slab *entry; (entry = find_pending_slab(pool)) || !pool->is_closing;) {
        if (entry)
            write_next_slice(pool, entry, error);
        else
            pthread_cond_wait(&pool->slab_queued, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    return true;
}

struct writer_pool *writer_pool_create(const struct thread_pool *thread_pool, slice_writer *write,
                                       void *user_data, size_t slice_bytes, struct error *error)
{
    struct writer_pool *pool = allocate_array(1, sizeof *pool, error);
    if (!pool)
        return nullptr;
    pool->write = write;
    pool->user_data = user_data;
    pool->slice_bytes = slice_bytes;
    pthread_mutex_init(&pool->lock, nullptr);
    pthread_cond_init(&pool->slab_queued, nullptr);
    pthread_cond_init(&pool->slab_finished, nullptr);
    for (size_t i = 0; i < writer_pool_count_threads(thread_pool); i++) {
        if (!thread_start(&pool->threads[i], run_writer, pool, error)) {
            writer_pool_destroy(pool);
            return nullptr;
        }
    }
    return pool;
}

void writer_pool_destroy(struct writer_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->is_closing = true;
    pthread_cond_broadcast(&pool->slab_queued);
    pthread_mutex_unlock(&pool->lock);
    struct error ignored;
    for (size_t i = 0; i < MAX_THREADS; i++)
        thread_join(&pool->threads[i], &ignored);
    pthread_cond_destroy(&pool->slab_finished);
    pthread_cond_destroy(&pool->slab_queued);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

bool writer_pool_enqueue(struct writer_pool *pool, const struct slab *slab, struct error *error)
{
    const size_t slice_count = range_get_length(slab->range);
    struct queued_slab *entry = slice_count > 0 ? allocate_array(1, sizeof *entry, error) : nullptr;
    if (!entry)
        slab_release(slab);
    if (!entry && slice_count > 0)
        return false;
    pthread_mutex_lock(&pool->lock);
    if (entry) {
        *entry = (struct queued_slab){*slab, slab->range.first, slice_count, nullptr};
        *find_link(pool, nullptr) = entry;
    }
    for (size_t i = 0; i < size_min(slice_count, MAX_THREADS); i++)
        pthread_cond_signal(&pool->slab_queued);
    const bool ok = check_no_failure(pool, error);
    pthread_mutex_unlock(&pool->lock);
    return ok;
}

bool writer_pool_wait(struct writer_pool *pool, size_t end_slice, struct error *error)
{
    pthread_mutex_lock(&pool->lock);
    while (pool->head && pool->head->slab.range.first < end_slice)
        pthread_cond_wait(&pool->slab_finished, &pool->lock);
    const bool ok = check_no_failure(pool, error);
    pthread_mutex_unlock(&pool->lock);
    return ok;
}
