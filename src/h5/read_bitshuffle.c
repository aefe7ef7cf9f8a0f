/* A bitshuffle chunk is a sequence of small blocks, each a multiple of eight elements, and then the
 * remaining elements, unchanged. With a codec, a header gives the sizes, and each block starts with
 * its length. With an index of the block offsets, any rows can be decoded independently. */
#include "h5/read_bitshuffle.h"

#include "h5/read_codec.h"
#include "h5/read_shuffle.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

constexpr int HEADER_BYTES = 12;
constexpr int LENGTH_BYTES = 4;
constexpr int DEFAULT_BLOCK_BYTES = 8192;
constexpr int MIN_BLOCK_ELEMENT_COUNT = 128;
constexpr int MAX_SEEKABLE_BLOCK_BYTES = 64 * 1024;
constexpr int INDEX_READ_BYTES = 256 * 1024;

struct block_layout {
    size_t total_bytes, block_bytes;
    size_t shuffled_bytes; /* before the remainder */
    size_t count;          /* including the remainder as one block, which may be empty */
};

struct h5_block_index {
    struct block_layout blocks;
    uint32_t offsets[]; /* of each block within the stored chunk, and its end */
};

/* `input` holds the header at least, or without a codec the whole chunk. */
static bool parse_header(const unsigned *values, struct byte_span *input,
                         struct block_layout *blocks)
{
    const size_t element_bytes = values[BITSHUFFLE_ELEMENT_BYTES];
    blocks->total_bytes = input->count;
    blocks->block_bytes = values[BITSHUFFLE_BLOCK_ELEMENT_COUNT] * element_bytes;
    if (values[BITSHUFFLE_CODEC] != BITSHUFFLE_PLAIN) {
        blocks->total_bytes = consume_big_endian(input, HEADER_BYTES - LENGTH_BYTES);
        blocks->block_bytes = consume_big_endian(input, LENGTH_BYTES);
    }
    if (element_bytes == 0 || !input->data || blocks->block_bytes % (8 * element_bytes) != 0)
        return false;
    if (blocks->block_bytes == 0)
        blocks->block_bytes =
            size_max(DEFAULT_BLOCK_BYTES / element_bytes / 8 * 8, MIN_BLOCK_ELEMENT_COUNT) *
            element_bytes;
    blocks->shuffled_bytes = blocks->total_bytes - blocks->total_bytes % (8 * element_bytes);
    blocks->count = divide_up(blocks->shuffled_bytes, blocks->block_bytes) + 1;
    return true;
}

static size_t find_block(const struct block_layout *blocks, size_t offset)
{
    return offset < blocks->shuffled_bytes ? offset / blocks->block_bytes : blocks->count - 1;
}

static void write_output(const struct decode_step *step, struct range part, const char *content)
{
    if (step->sink)
        step->sink->write(step->sink->user_data, part, content);
    else if (step->destination)
        memcpy(step->destination + part.first, content, range_get_length(part));
}

/* `scratch` has twice the size of `part`. */
static bool decode_block(const struct decode_step *step, struct byte_span *input, struct range part,
                         char *scratch)
{
    const unsigned codec = step->values[BITSHUFFLE_CODEC];
    const size_t bytes = range_get_length(part);
    const struct byte_span block = consume_bytes(
        input, codec == BITSHUFFLE_PLAIN ? bytes : consume_big_endian(input, LENGTH_BYTES));
    if (!block.data)
        return false;
    if (step->sink && !step->sink->is_needed(step->sink->user_data, part))
        return true;
    const bool ok = codec == BITSHUFFLE_LZ4 ? decode_lz4_block(block, scratch, bytes)
                    : codec == BITSHUFFLE_ZSTD
                        ? ZSTD_decompress(scratch, bytes, block.data, block.count) == bytes
                        : codec == BITSHUFFLE_PLAIN;
    if (ok) {
        unshuffle_bits(codec == BITSHUFFLE_PLAIN ? block.data : scratch, scratch + bytes, bytes,
                       step->values[BITSHUFFLE_ELEMENT_BYTES]);
        write_output(step, part, scratch + bytes);
    }
    return ok;
}

static bool copy_remainder(const struct decode_step *step, struct byte_span *input,
                           struct range part)
{
    const struct byte_span source = consume_bytes(input, range_get_length(part));
    if (source.data)
        write_output(step, part, source.data);
    return source.data != nullptr;
}

/* `input` starts at block_range.first. */
static bool decode_blocks(const struct decode_step *step, struct byte_span input,
                          const struct block_layout *blocks, struct range block_range)
{
    const struct range shuffled = {0, blocks->shuffled_bytes},
                       remainder_range = {blocks->shuffled_bytes, blocks->total_bytes};
    char *scratch = malloc(2 * size_min(blocks->block_bytes, blocks->total_bytes) + 1);
    bool ok = scratch != nullptr;
    for (size_t i = block_range.first; ok && i < block_range.end; i++)
        ok = i + 1 < blocks->count
                 ? decode_block(step, &input, range_get_part(shuffled, blocks->block_bytes, i),
                                scratch)
                 : copy_remainder(step, &input, remainder_range);
    free(scratch);
    return ok;
}

size_t decode_bitshuffle(const struct decode_step *step)
{
    struct byte_span input = step->input;
    struct block_layout blocks;
    return parse_header(step->values, &input, &blocks) && blocks.total_bytes <= step->capacity &&
                   decode_blocks(step, input, &blocks, (struct range){0, blocks.count})
               ? blocks.total_bytes
               : DECODE_FAILED;
}

bool h5_filters_can_seek(const struct h5_filters *filters)
{
    const struct h5_filter *filter = filters->stages;
    return filters->count == 1 && filter->id == FILTER_BITSHUFFLE &&
           filter->values[BITSHUFFLE_CODEC] != BITSHUFFLE_PLAIN &&
           (size_t)filter->values[BITSHUFFLE_BLOCK_ELEMENT_COUNT] *
                   filter->values[BITSHUFFLE_ELEMENT_BYTES] <=
               MAX_SEEKABLE_BLOCK_BYTES;
}

static bool report_damage(const struct h5_seek *seek, struct error *error)
{
    return fail(error, STATUS_INVALID, "it is damaged: its %s stream does not decode",
                seek->filter->name);
}

static bool load_range(const struct h5_seek *seek, struct range stored, struct byte_span *loaded,
                       struct error *error)
{
    const size_t bytes = range_get_length(stored);
    if (!h5_decoder_load(seek->decoder, seek->descriptor, seek->path, seek->offset + stored.first,
                         bytes, error))
        return false;
    *loaded = (struct byte_span){seek->decoder->buffers[0].bytes, bytes};
    return true;
}

/* `window` holds what follows the header. */
static bool find_block_offsets(const struct h5_seek *seek, struct byte_span window,
                               struct h5_block_index *index, struct error *error)
{
    const struct block_layout *blocks = &index->blocks;
    size_t offset = HEADER_BYTES;
    for (size_t i = 0; i + 1 < blocks->count; i++) {
        index->offsets[i] = (uint32_t)offset;
        if (offset + LENGTH_BYTES > seek->stored_bytes)
            return report_damage(seek, error);
        if (window.count < LENGTH_BYTES &&
            !load_range(
                seek,
                (struct range){offset, size_min(offset + INDEX_READ_BYTES, seek->stored_bytes)},
                &window, error))
            return false;
        const size_t length = consume_big_endian(&window, LENGTH_BYTES);
        consume_bytes(&window, length);
        offset += LENGTH_BYTES + length;
    }
    const size_t end = offset + blocks->total_bytes - blocks->shuffled_bytes;
    index->offsets[blocks->count - 1] = (uint32_t)offset;
    index->offsets[blocks->count] = (uint32_t)end;
    return end <= seek->stored_bytes || report_damage(seek, error);
}

static const struct h5_block_index *get_or_build_index(const struct h5_seek *seek,
                                                       struct error *error)
{
    struct h5_block_index *cached_index = *seek->index;
    struct byte_span window;
    struct block_layout blocks;
    if (cached_index ||
        !load_range(seek, (struct range){0, size_min(INDEX_READ_BYTES, seek->stored_bytes)},
                    &window, error))
        return cached_index;
    if (!parse_header(seek->filter->values, &window, &blocks) ||
        blocks.total_bytes != seek->chunk_bytes || blocks.count > seek->stored_bytes) {
        report_damage(seek, error);
        return nullptr;
    }
    struct h5_block_index *index =
        allocate_array(1, sizeof *index + (blocks.count + 1) * sizeof(uint32_t), error);
    if (!index)
        return nullptr;
    index->blocks = blocks;
    /* Another thread may have stored its index first. */
    if (find_block_offsets(seek, window, index, error) &&
        atomic_compare_exchange_strong(seek->index, &cached_index, index))
        return index;
    free(index);
    return cached_index;
}

bool h5_filters_seek(const struct h5_seek *seek, struct range byte_range,
                     const struct h5_chunk_sink *sink, struct error *error)
{
    const struct h5_block_index *index = get_or_build_index(seek, error);
    if (!index)
        return false;
    const struct block_layout *blocks = &index->blocks;
    const struct range block_range = {find_block(blocks, byte_range.first),
                                      find_block(blocks, byte_range.end - 1) + 1};
    const struct decode_step step = {.values = seek->filter->values, .sink = sink};
    struct byte_span input;
    return load_range(
               seek,
               (struct range){index->offsets[block_range.first], index->offsets[block_range.end]},
               &input, error) &&
           (decode_blocks(&step, input, blocks, block_range) || report_damage(seek, error));
}
