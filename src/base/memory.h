/* Dynamic arrays, and large buffers that cause few page faults. */
#pragma once

#include "base/sizes.h"

/* Returns `items`, reallocated if needed to hold count + 1; nullptr leaves it unchanged.
 * For arrays that only ever grow through this function, one item at a time. */
void *array_grow(void *items, size_t count, size_t item_bytes, struct error *error);

/* Uninitialised memory, in huge pages where the system has them. Zero-initialise the struct. */
struct pages {
    char *bytes;
    size_t size;
};

/* Ensures a capacity of `size` bytes; growing discards the content. */
bool pages_reserve(struct pages *pages, size_t size, struct error *error);
void pages_release(struct pages *pages);
