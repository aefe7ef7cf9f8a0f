#include "h5/read_filters.h"

#include "base/text.h"
#include "h5/read_bitshuffle.h"
#include "h5/read_codec.h"
#include "h5/read_shuffle.h"

#include <blosc.h>
#include <hdf5.h>
#include <libdeflate.h>
#include <string.h>
#include <zstd.h>

constexpr int STAGE_MARGIN_BYTES = 4096;

static size_t decode_gzip(const struct decode_step *step)
{
    size_t decoded_bytes = 0;
    struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
    const bool ok = state && libdeflate_zlib_decompress(state, step->input.data, step->input.count,
                                                        step->destination, step->capacity,
                                                        &decoded_bytes) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(state);
    return ok ? decoded_bytes : DECODE_FAILED;
}

static size_t decode_shuffle(const struct decode_step *step)
{
    if (step->input.count > step->capacity || step->values[0] == 0)
        return DECODE_FAILED;
    unshuffle_bytes(step->input.data, step->destination, step->input.count, step->values[0]);
    return step->input.count;
}

static uint32_t compute_fletcher32(const unsigned char *bytes, size_t count)
{
    const size_t max_bytes_without_overflow = MEBIBYTE;
    uint64_t sum = 0, sum_of_sums = 0;
    for (size_t i = 0; i < count;) {
        for (const size_t end = size_min(i + max_bytes_without_overflow, count); i < end; i += 2) {
            sum += (unsigned)bytes[i] << 8 | (i + 1 < count ? bytes[i + 1] : 0U);
            sum_of_sums += sum;
        }
        sum = sum ? (sum - 1) % 0xffff + 1 : 0;
        sum_of_sums = sum_of_sums ? (sum_of_sums - 1) % 0xffff + 1 : 0;
    }
    return (uint32_t)(sum_of_sums << 16 | sum);
}

static size_t decode_fletcher32(const struct decode_step *step)
{
    struct byte_span input = step->input;
    const struct byte_span content = consume_bytes(&input, input.count - sizeof(uint32_t));
    const uint32_t stored = __builtin_bswap32((uint32_t)consume_big_endian(&input, sizeof stored));
    if (!content.data || content.count > step->capacity ||
        compute_fletcher32((const unsigned char *)content.data, content.count) != stored)
        return DECODE_FAILED;
    memcpy(step->destination, content.data, content.count);
    return content.count;
}

static size_t decode_zstd(const struct decode_step *step)
{
    const size_t decoded_bytes =
        ZSTD_decompress(step->destination, step->capacity, step->input.data, step->input.count);
    return ZSTD_isError(decoded_bytes) ? DECODE_FAILED : decoded_bytes;
}

static size_t decode_blosc(const struct decode_step *step)
{
    size_t bytes;
    if (blosc_cbuffer_validate(step->input.data, step->input.count, &bytes) < 0)
        return DECODE_FAILED;
    const int decoded_bytes =
        blosc_decompress_ctx(step->input.data, step->destination, step->capacity, 1);
    return decoded_bytes <= 0 ? DECODE_FAILED : (size_t)decoded_bytes;
}

static size_t decode_lz4(const struct decode_step *step)
{
    struct byte_span input = step->input;
    const size_t total_bytes = consume_big_endian(&input, 8),
                 block_bytes = consume_big_endian(&input, 4);
    if (total_bytes > step->capacity || block_bytes == 0)
        return DECODE_FAILED;
    for (size_t offset = 0; offset < total_bytes; offset += block_bytes) {
        const size_t bytes = size_min(block_bytes, total_bytes - offset);
        const struct byte_span block = consume_bytes(&input, consume_big_endian(&input, 4));
        if (!block.data)
            return DECODE_FAILED;
        if (block.count == bytes) /* An incompressible block is stored verbatim. */
            memcpy(step->destination + offset, block.data, bytes);
        else if (!decode_lz4_block(block, step->destination + offset, bytes))
            return DECODE_FAILED;
    }
    return total_bytes;
}

static const struct codec {
    int id;
    const char *name;
    size_t (*decode)(const struct decode_step *step);
} CODECS[] = {{H5Z_FILTER_DEFLATE, "gzip", decode_gzip},
              {H5Z_FILTER_SHUFFLE, "shuffle", decode_shuffle},
              {H5Z_FILTER_FLETCHER32, "fletcher32", decode_fletcher32},
              {FILTER_BLOSC, "blosc", decode_blosc},
              {FILTER_LZ4, "lz4", decode_lz4},
              {FILTER_BITSHUFFLE, "bitshuffle", decode_bitshuffle},
              {FILTER_ZSTD, "zstd", decode_zstd}};

static const struct codec *find_codec(int id)
{
    for (size_t i = 0; i < COUNT_OF(CODECS); i++)
        if (CODECS[i].id == id)
            return &CODECS[i];
    return nullptr;
}

bool h5_filter_identify(struct h5_filter *filter)
{
    const struct codec *codec = find_codec(filter->id);
    const unsigned inner_codec =
        filter->id == FILTER_BITSHUFFLE ? filter->values[BITSHUFFLE_CODEC] : BITSHUFFLE_PLAIN;
    if (codec)
        text_format(filter->name, sizeof filter->name, "%s%s", codec->name,
                    inner_codec == BITSHUFFLE_LZ4    ? "-lz4"
                    : inner_codec == BITSHUFFLE_ZSTD ? "-zstd"
                                                     : "");
    return codec != nullptr;
}

bool h5_filters_decode(const struct h5_filters *filters, uint32_t skipped_filters,
                       struct h5_decoder *decoder, size_t stored_bytes, size_t chunk_bytes,
                       const struct h5_chunk_sink *sink, struct error *error)
{
    size_t current_buffer = 0, bytes = stored_bytes;
    bool is_streamed = false;
    for (size_t i = filters->count; i-- > 0;) {
        const struct h5_filter *filter = &filters->stages[i];
        if (skipped_filters >> i & 1)
            continue;
        is_streamed = i == 0 && filter->id == FILTER_BITSHUFFLE;
        /* An inner stage's result may be a stream that compression made longer. */
        const size_t capacity = chunk_bytes + (i > 0 ? chunk_bytes / 16 + STAGE_MARGIN_BYTES : 0);
        if (!is_streamed && !pages_reserve(&decoder->buffers[!current_buffer], capacity, error))
            return false;
        bytes = find_codec(filter->id)
                    ->decode(&(struct decode_step){filter->values,
                                                   {decoder->buffers[current_buffer].bytes, bytes},
                                                   decoder->buffers[!current_buffer].bytes,
                                                   capacity,
                                                   is_streamed ? sink : nullptr});
        if (bytes == DECODE_FAILED)
            return fail(error, STATUS_INVALID, "it is damaged: its %s %s", filter->name,
                        filter->id == H5Z_FILTER_FLETCHER32 ? "checksum is wrong"
                                                            : "stream does not decode");
        current_buffer = !current_buffer;
    }
    if (bytes != chunk_bytes)
        return fail(error, STATUS_INVALID, "it is damaged: it decodes to %zu bytes, not %zu", bytes,
                    chunk_bytes);
    if (!is_streamed)
        sink->write(sink->user_data, (struct range){0, bytes},
                    decoder->buffers[current_buffer].bytes);
    return true;
}

/* HDF5 does not pass the decoded size to a filter. */
static size_t get_declared_bytes(int id, const unsigned *values, struct byte_span input)
{
    size_t bytes = input.count;
    if (id == FILTER_ZSTD)
        return ZSTD_getFrameContentSize(input.data, input.count);
    if (id == FILTER_BLOSC)
        return blosc_cbuffer_validate(input.data, input.count, &bytes) < 0 ? DECODE_FAILED : bytes;
    return id == FILTER_LZ4 || values[BITSHUFFLE_CODEC] != BITSHUFFLE_PLAIN
               ? consume_big_endian(&input, 8)
               : bytes;
}

static size_t decode_for_hdf5(int id, unsigned flags, size_t count, const unsigned *values,
                              size_t bytes, size_t *capacity, void **buffer)
{
    struct h5_filter filter = {};
    for (size_t i = 0; i < size_min(count, COUNT_OF(filter.values)); i++)
        filter.values[i] = values[i];
    struct decode_step step = {.values = filter.values, .input = {*buffer, bytes}};
    step.capacity = get_declared_bytes(id, filter.values, step.input);
    if (flags & H5Z_FLAG_REVERSE && step.capacity <= UINT32_MAX)
        step.destination = H5allocate_memory(step.capacity, false);
    const size_t decoded_bytes = step.destination ? find_codec(id)->decode(&step) : DECODE_FAILED;
    H5free_memory(decoded_bytes == DECODE_FAILED ? step.destination : *buffer);
    if (decoded_bytes == DECODE_FAILED)
        return 0;
    *buffer = step.destination;
    *capacity = step.capacity;
    return decoded_bytes;
}

#define DEFINE_HDF5_FILTER(function, id)                                                           \
    static size_t function(unsigned flags, size_t count, const unsigned *values, size_t bytes,     \
                           size_t *capacity, void **buffer)                                        \
    {                                                                                              \
        return decode_for_hdf5(id, flags, count, values, bytes, capacity, buffer);                 \
    }

DEFINE_HDF5_FILTER(decode_blosc_for_hdf5, FILTER_BLOSC)
DEFINE_HDF5_FILTER(decode_lz4_for_hdf5, FILTER_LZ4)
DEFINE_HDF5_FILTER(decode_bitshuffle_for_hdf5, FILTER_BITSHUFFLE)
DEFINE_HDF5_FILTER(decode_zstd_for_hdf5, FILTER_ZSTD)

static void register_filter(int id, H5Z_func_t function)
{
    H5Zregister(&(H5Z_class2_t){.version = H5Z_CLASS_T_VERS,
                                .id = id,
                                .decoder_present = 1,
                                .name = find_codec(id)->name,
                                .filter = function});
}

void h5_filters_register()
{
    register_filter(FILTER_BLOSC, decode_blosc_for_hdf5);
    register_filter(FILTER_LZ4, decode_lz4_for_hdf5);
    register_filter(FILTER_BITSHUFFLE, decode_bitshuffle_for_hdf5);
    register_filter(FILTER_ZSTD, decode_zstd_for_hdf5);
}
