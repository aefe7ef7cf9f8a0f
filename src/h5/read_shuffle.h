/* The inverses of the byte and bit shuffles, which no system library exports. */
#pragma once

#include <stddef.h>

/* `source` holds the first bytes of all elements, then their second bytes, and so on. */
void unshuffle_bytes(const char *source, char *destination, size_t bytes, size_t element_bytes);

/* `source` holds the lowest bits of all elements, and so on. Their count is a multiple of 8. */
void unshuffle_bits(const char *source, char *destination, size_t bytes, size_t element_bytes);
