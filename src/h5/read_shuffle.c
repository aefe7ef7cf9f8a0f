#include "h5/read_shuffle.h"

#include <stdint.h>
#include <string.h>

enum { LANE_COUNT = 16 }; /* GCC takes no constexpr as a vector_size */
constexpr int MAX_PLANE_COUNT = 64;

typedef uint8_t byte_vector [[gnu::vector_size(LANE_COUNT)]];
typedef uint64_t uint64_vector [[gnu::vector_size(LANE_COUNT)]];

/* With constant counts, these loops unroll into straight vector code. */
#define INLINED [[gnu::always_inline]] static inline
#define UNROLLED _Pragma("GCC unroll 64")

/* Transposes `count` vectors, a power of two: all first lanes, then all second lanes, ... */
INLINED void interleave_vectors(byte_vector *vectors, size_t count)
{
    UNROLLED for (size_t step = 0; step < (size_t)__builtin_ctzl(count); step++)
    {
        byte_vector interleaved[MAX_PLANE_COUNT];
        UNROLLED for (size_t i = 0; i < count / 2; i++)
        {
            const byte_vector a = vectors[i], b = vectors[i + count / 2];
            interleaved[2 * i] = __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5,
                                                         21, 6, 22, 7, 23);
            interleaved[2 * i + 1] = __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12,
                                                             28, 13, 29, 14, 30, 15, 31);
        }
        UNROLLED for (size_t i = 0; i < count; i++) vectors[i] = interleaved[i];
    }
}

/* In each lane, bit j of vector i is swapped with bit i of vector j. */
INLINED void transpose_bits(uint64_vector vectors[8])
{
    static const uint64_t masks[] = {0x5555555555555555, 0x3333333333333333, 0x0f0f0f0f0f0f0f0f};
    UNROLLED for (size_t step = 0; step < 3; step++)
    {
        const size_t distance = (size_t)1 << step;
        UNROLLED for (size_t i = 0; i < 8; i++)
        {
            if (i & distance)
                continue;
            const uint64_vector swap_mask =
                (vectors[i] >> distance ^ vectors[i + distance]) & masks[step];
            vectors[i + distance] ^= swap_mask;
            vectors[i] ^= swap_mask << distance;
        }
    }
}

/* This function and the next return the bytes of each plane that they have processed. */
INLINED size_t unshuffle_byte_vectors(const char *source, char *destination, size_t plane_bytes,
                                      size_t element_bytes)
{
    size_t done_bytes = 0;
    for (; done_bytes + LANE_COUNT <= plane_bytes; done_bytes += LANE_COUNT) {
        byte_vector vectors[8];
        UNROLLED for (size_t byte = 0; byte < element_bytes; byte++)
            memcpy(&vectors[byte], source + byte * plane_bytes + done_bytes, LANE_COUNT);
        interleave_vectors(vectors, element_bytes);
        UNROLLED for (size_t i = 0; i < element_bytes; i++) memcpy(
            destination + done_bytes * element_bytes + i * LANE_COUNT, &vectors[i], LANE_COUNT);
    }
    return done_bytes;
}

INLINED size_t unshuffle_bit_vectors(const char *source, char *destination, size_t plane_bytes,
                                     size_t element_bytes)
{
    size_t done_bytes = 0;
    for (; done_bytes + LANE_COUNT <= plane_bytes; done_bytes += LANE_COUNT) {
        byte_vector vectors[MAX_PLANE_COUNT];
        UNROLLED for (size_t byte = 0; byte < element_bytes; byte++)
        {
            uint64_vector bits[8];
            UNROLLED for (size_t i = 0; i < 8; i++)
                memcpy(&bits[i], source + (8 * byte + i) * plane_bytes + done_bytes, LANE_COUNT);
            transpose_bits(bits);
            UNROLLED for (size_t i = 0; i < 8; i++) vectors[i * element_bytes + byte] =
                (byte_vector)bits[i];
        }
        interleave_vectors(vectors, 8 * element_bytes);
        UNROLLED for (size_t i = 0; i < 8 * element_bytes; i++) memcpy(
            destination + 8 * done_bytes * element_bytes + i * LANE_COUNT, &vectors[i], LANE_COUNT);
    }
    return done_bytes;
}

#define DISPATCH_ELEMENT_BYTES(function, source, destination, plane_bytes, element_bytes)          \
    ((element_bytes) == 1   ? function(source, destination, plane_bytes, 1)                        \
     : (element_bytes) == 2 ? function(source, destination, plane_bytes, 2)                        \
     : (element_bytes) == 4 ? function(source, destination, plane_bytes, 4)                        \
     : (element_bytes) == 8 ? function(source, destination, plane_bytes, 8)                        \
                            : 0)

void unshuffle_bytes(const char *source, char *destination, size_t bytes, size_t element_bytes)
{
    const size_t plane_bytes = bytes / element_bytes, shuffled_bytes = plane_bytes * element_bytes;
    const size_t done_bytes = DISPATCH_ELEMENT_BYTES(unshuffle_byte_vectors, source, destination,
                                                     plane_bytes, element_bytes);
    for (size_t i = done_bytes * element_bytes; i < shuffled_bytes; i++)
        destination[i] = source[i % element_bytes * plane_bytes + i / element_bytes];
    memcpy(destination + shuffled_bytes, source + shuffled_bytes, bytes - shuffled_bytes);
}

void unshuffle_bits(const char *source, char *destination, size_t bytes, size_t element_bytes)
{
    const size_t plane_bytes = bytes / element_bytes / 8;
    const size_t done_bytes = DISPATCH_ELEMENT_BYTES(unshuffle_bit_vectors, source, destination,
                                                     plane_bytes, element_bytes);
    for (size_t i = 8 * done_bytes * element_bytes; i < bytes; i++) {
        const size_t element = i / element_bytes;
        const unsigned char *planes =
            (const unsigned char *)source + i % element_bytes * 8 * plane_bytes;
        unsigned value = 0;
        for (size_t bit = 0; bit < 8; bit++)
            value |= (planes[bit * plane_bytes + element / 8] >> element % 8 & 1U) << bit;
        destination[i] = (char)value;
    }
}
