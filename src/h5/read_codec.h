/* Definitions that the decoders share, for src/h5 only. */
#pragma once

#include "h5/read_chunk.h"

#include <limits.h>
#include <lz4.h>

enum { FILTER_BLOSC = 32001, FILTER_LZ4 = 32004, FILTER_BITSHUFFLE = 32008, FILTER_ZSTD = 32015 };

/* The bitshuffle filter's values, and its codecs. */
enum { BITSHUFFLE_ELEMENT_BYTES = 2, BITSHUFFLE_BLOCK_ELEMENT_COUNT, BITSHUFFLE_CODEC };
enum { BITSHUFFLE_PLAIN = 0, BITSHUFFLE_LZ4 = 2, BITSHUFFLE_ZSTD = 3 };

/* Returned instead of a decoded byte count. */
constexpr size_t DECODE_FAILED = SIZE_MAX;

struct byte_span {
    const char *data;
    size_t count;
};

/* The result goes to `destination`, or block by block to the sink if there is one. */
struct decode_step {
    const unsigned *values;
    struct byte_span input;
    char *destination;
    size_t capacity;
    const struct h5_chunk_sink *sink;
};

/* Past the end, the cursor and the result are empty, with `data` nullptr. */
static inline struct byte_span consume_bytes(struct byte_span *cursor, size_t count)
{
    if (!cursor->data || count > cursor->count)
        return *cursor = (struct byte_span){};
    *cursor = (struct byte_span){cursor->data + count, cursor->count - count};
    return (struct byte_span){cursor->data - count, count};
}

static inline size_t consume_big_endian(struct byte_span *cursor, size_t count)
{
    const struct byte_span span = consume_bytes(cursor, count);
    size_t value = 0;
    for (size_t i = 0; i < span.count; i++)
        value = value << 8 | (unsigned char)span.data[i];
    return value;
}

static inline bool decode_lz4_block(struct byte_span block, char *destination, size_t bytes)
{
    return block.count <= INT_MAX && bytes <= INT_MAX &&
           LZ4_decompress_safe(block.data, destination, (int)block.count, (int)bytes) == (int)bytes;
}
