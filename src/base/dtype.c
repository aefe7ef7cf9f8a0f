#include "base/dtype.h"

#include <math.h>
#include <stdint.h>

static double decode_float16(uint64_t bits)
{
    const int exponent = (int)(bits >> 10 & 31);
    const double fraction = (double)(bits & 1023);
    const double magnitude = exponent == 31  ? NAN
                             : exponent == 0 ? ldexp(fraction, -24)
                                             : ldexp(1024 + fraction, exponent - 25);
    return bits >> 15 ? -magnitude : magnitude;
}

double dtype_decode(struct dtype dtype, const void *stored)
{
    const unsigned char *bytes = stored;
    const size_t top = dtype.big_endian ? 0 : dtype.bytes - 1;
    union {
        uint64_t bits;
        int64_t integer;
        double number;
    } wide = {dtype.class == DTYPE_SIGNED && bytes[top] >= 128 ? UINT64_MAX : 0};
    for (size_t i = 0; i < dtype.bytes; i++)
        wide.bits = wide.bits << 8 | bytes[dtype.big_endian ? i : top - i];
    if (dtype.class != DTYPE_FLOAT)
        return dtype.class == DTYPE_SIGNED ? (double)wide.integer : (double)wide.bits;
    const union {
        uint32_t bits;
        float number;
    } single = {(uint32_t)wide.bits};
    return dtype.bytes == 8   ? wide.number
           : dtype.bytes == 4 ? single.number
                              : decode_float16(wide.bits);
}

void dtype_accumulate_values(struct dtype dtype, const void *stored, size_t count, float *sums)
{
    const bool is_native = dtype.big_endian == (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
    if (is_native && dtype.class == DTYPE_UNSIGNED && dtype.bytes == 2)
        for (size_t i = 0; i < count; i++)
            sums[i] += ((const uint16_t *)stored)[i];
    else if (is_native && dtype.class == DTYPE_FLOAT && dtype.bytes == 4)
        for (size_t i = 0; i < count; i++)
            sums[i] += ((const float *)stored)[i];
    else
        for (size_t i = 0; i < count; i++)
            sums[i] += (float)dtype_decode(dtype, (const char *)stored + i * dtype.bytes);
}
