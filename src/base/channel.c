#include "base/channel.h"

#include "base/clock.h"
#include "base/sizes.h"

#include <assert.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>

struct channel {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    size_t capacity, sent_count, received_count;
    bool is_closed;
    void *items[];
};

struct channel *channel_create(size_t capacity, struct error *error)
{
    struct channel *channel = allocate_array(1, sizeof *channel + capacity * sizeof(void *), error);
    if (!channel)
        return nullptr;
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&channel->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&channel->lock, nullptr);
    channel->capacity = capacity;
    return channel;
}

void channel_destroy(struct channel *channel)
{
    if (!channel)
        return;
    pthread_cond_destroy(&channel->changed);
    pthread_mutex_destroy(&channel->lock);
    free(channel);
}

void channel_send(struct channel *channel, void *item)
{
    pthread_mutex_lock(&channel->lock);
    assert(channel->sent_count - channel->received_count < channel->capacity);
    channel->items[channel->sent_count++ % channel->capacity] = item;
    pthread_cond_signal(&channel->changed);
    pthread_mutex_unlock(&channel->lock);
}

void *channel_receive_with_timeout(struct channel *channel, double timeout_seconds)
{
    const double end_time = clock_get_seconds() + timeout_seconds;
    const struct timespec deadline = {(time_t)end_time, (long)(fmod(end_time, 1) * 1e9)};
    void *item = nullptr;
    pthread_mutex_lock(&channel->lock);
    while (channel->sent_count == channel->received_count && !channel->is_closed &&
           pthread_cond_timedwait(&channel->changed, &channel->lock, &deadline) == 0)
        continue;
    if (channel->sent_count != channel->received_count)
        item = channel->items[channel->received_count++ % channel->capacity];
    pthread_mutex_unlock(&channel->lock);
    return item;
}

void *channel_receive(struct channel *channel)
{
    const double century_seconds = 3.2e9;
    return channel_receive_with_timeout(channel, century_seconds);
}

void channel_close(struct channel *channel)
{
    pthread_mutex_lock(&channel->lock);
    channel->is_closed = true;
    pthread_cond_broadcast(&channel->changed);
    pthread_mutex_unlock(&channel->lock);
}
