/* Fuzzes the HDF5 chunk decoders and the filter chain. An input is a struct input_header and a
 * stored chunk. A successful decode must deliver every byte once, and a seek the same bytes. */
#include "h5/read_bitshuffle.h"
#include "h5/read_codec.h"
#include "h5/read_filters.h"

#include "fuzz.h"

#include <hdf5.h>
#include <string.h>

/* pages_reserve maps larger buffers, which ASan does not check. */
constexpr size_t MAX_CHUNK_BYTES = MEBIBYTE;

/* make_seeds.py writes this layout. */
struct input_header {
    uint32_t chunk_bytes, seek_offset, seek_bytes;
    uint16_t filter_count, filter_mask;
    struct {
        uint32_t id_index, element_bytes, block_element_count, codec;
    } filters[3];
};

struct decoded_chunk {
    char *bytes;
    size_t byte_count;
    struct range requested, received;
};

static struct h5_filters create_filters(const struct input_header *header)
{
    static const int ids[] = {H5Z_FILTER_DEFLATE, H5Z_FILTER_SHUFFLE, H5Z_FILTER_FLETCHER32,
                              FILTER_BLOSC,       FILTER_LZ4,         FILTER_BITSHUFFLE,
                              FILTER_ZSTD};
    struct h5_filters filters = {.count = header->filter_count % (COUNT_OF(header->filters) + 1)};
    for (size_t i = 0; i < filters.count; i++) {
        const auto fields = header->filters[i];
        filters.stages[i] = (struct h5_filter){
            .id = ids[fields.id_index % COUNT_OF(ids)],
            .values = {[0] = fields.element_bytes,
                       [BITSHUFFLE_ELEMENT_BYTES] = fields.element_bytes,
                       [BITSHUFFLE_BLOCK_ELEMENT_COUNT] = fields.block_element_count,
                       [BITSHUFFLE_CODEC] = fields.codec}};
        require_true(h5_filter_identify(&filters.stages[i]), "a filter has no decoder");
    }
    return filters;
}

static bool is_requested(const void *user_data, struct range range)
{
    const struct decoded_chunk *chunk = user_data;
    return range.first < chunk->requested.end && range.end > chunk->requested.first;
}

static void store_bytes(const void *user_data, struct range range, const char *source)
{
    struct decoded_chunk *chunk = (struct decoded_chunk *)user_data;
    require_true(range.first <= range.end && range.end <= chunk->byte_count,
                 "a decoded range is outside the chunk");
    if (range_get_length(range) == 0)
        return;
    if (range_get_length(chunk->received) == 0)
        chunk->received = (struct range){range.first, range.first};
    if (is_requested(chunk, range)) {
        require_true(range.first == chunk->received.end, "decoded ranges are not consecutive");
        chunk->received.end = range.end;
    }
    memcpy(chunk->bytes + range.first, source, range_get_length(range));
}

static void check_result(bool ok, const struct decoded_chunk *chunk, const struct error *error)
{
    if (ok)
        require_true(chunk->received.first <= chunk->requested.first &&
                         chunk->received.end >= chunk->requested.end,
                     "requested bytes were not delivered");
    else
        require_invalid_input_error(error);
}

/* `expected` is the result of the full decode, or nullptr if that failed. */
static void check_seek(const struct input_header *header, struct h5_seek seek, const char *expected)
{
    const size_t first = header->seek_offset % seek.chunk_bytes;
    const struct range range = {first, first + 1 + header->seek_bytes % (seek.chunk_bytes - first)};
    h5_block_index_slot index = nullptr;
    seek.index = &index;
    /* The first pass builds the block index, and the second reuses it. */
    for (size_t pass = 0; pass < 2; pass++) {
        struct error error = {};
        struct decoded_chunk chunk = {malloc(seek.chunk_bytes), seek.chunk_bytes, range, {}};
        const bool ok = h5_filters_seek(
            &seek, range, &(struct h5_chunk_sink){is_requested, store_bytes, &chunk}, &error);
        check_result(ok, &chunk, &error);
        require_true(!expected || (ok && memcmp(chunk.bytes + first, expected + first,
                                                range_get_length(range)) == 0),
                     "the seek differs from the full decode");
        free(chunk.bytes);
        h5_decoder_release(seek.decoder);
    }
    free(index);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input_header header;
    if (size <= sizeof header)
        return -1;
    memcpy(&header, data, sizeof header);
    const size_t stored_bytes = size - sizeof header, chunk_bytes = header.chunk_bytes;
    if (chunk_bytes == 0 || chunk_bytes > MAX_CHUNK_BYTES)
        return -1;
    const struct h5_filters filters = create_filters(&header);
    struct error error = {};
    struct h5_decoder decoder = {};
    struct decoded_chunk chunk = {malloc(chunk_bytes), chunk_bytes, {0, chunk_bytes}, {}};

    /* h5_decoder_load would allocate spare bytes, which hide a read past the end from ASan. */
    require_true(pages_reserve(&decoder.buffers[0], stored_bytes, &error), error.message);
    memcpy(decoder.buffers[0].bytes, data + sizeof header, stored_bytes);
    const bool ok =
        h5_filters_decode(&filters, header.filter_mask, &decoder, stored_bytes, chunk_bytes,
                          &(struct h5_chunk_sink){is_requested, store_bytes, &chunk}, &error);
    check_result(ok, &chunk, &error);
    h5_decoder_release(&decoder);

    if (h5_filters_can_seek(&filters) && !(header.filter_mask & 1)) {
        const struct h5_seek seek = {.filter = filters.stages,
                                     .descriptor = create_memory_file(data, size),
                                     .path = "input",
                                     .offset = sizeof header,
                                     .stored_bytes = stored_bytes,
                                     .chunk_bytes = chunk_bytes,
                                     .decoder = &decoder};
        check_seek(&header, seek, ok ? chunk.bytes : nullptr);
        close(seek.descriptor);
    }
    free(chunk.bytes);
    return 0;
}
