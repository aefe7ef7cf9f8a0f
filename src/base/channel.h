/* A first-in, first-out queue of pointers between threads. Its users circulate a fixed set of
 * items, which bounds it: channel_send never blocks. */
#pragma once

#include "base/error.h"

#include <stddef.h>

struct channel;

struct channel *channel_create(size_t capacity, struct error *error);
void channel_destroy(struct channel *channel);

void channel_send(struct channel *channel, void *item);

/* Blocks until an item arrives. nullptr once the channel is closed and empty. */
void *channel_receive(struct channel *channel);

/* Also nullptr after the timeout. */
void *channel_receive_with_timeout(struct channel *channel, double timeout_seconds);

void channel_close(struct channel *channel);
