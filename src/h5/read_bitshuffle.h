/* Decodes bitshuffle chunks, completely or only the blocks that contain a byte range. */
#pragma once

#include "h5/read_chunk.h"

struct decode_step;
size_t decode_bitshuffle(const struct decode_step *step);

/* Whether a byte range can be decoded without decoding the whole chunk. */
bool h5_filters_can_seek(const struct h5_filters *filters);

/* A chunk's block offsets: nullptr until its first use, and then for free(). */
typedef struct h5_block_index *_Atomic h5_block_index_slot;

struct h5_seek {
    const struct h5_filter *filter;
    int descriptor;
    const char *path;
    size_t offset, stored_bytes, chunk_bytes;
    h5_block_index_slot *index;
    struct h5_decoder *decoder;
};

/* Reads and decodes the blocks that contain `byte_range`. Any thread. */
bool h5_filters_seek(const struct h5_seek *seek, struct range byte_range,
                     const struct h5_chunk_sink *sink, struct error *error);
