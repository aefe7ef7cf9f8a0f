/* Decodes raw detector samples, with neither double nor half arithmetic. */

/* Numbered by dtype_get_kernel_number in src/base/dtype.h. */
enum sample_type {
    SAMPLE_UINT8,
    SAMPLE_INT8,
    SAMPLE_UINT16,
    SAMPLE_INT16,
    SAMPLE_UINT32,
    SAMPLE_INT32,
    SAMPLE_UINT64,
    SAMPLE_INT64,
    SAMPLE_FLOAT16,
    SAMPLE_FLOAT32,
    SAMPLE_FLOAT64
};

/* [frame][row][column], holding the detector's rows from first_row to end_row. */
struct samples {
    global const uchar *bytes;
    int type, is_swapped, is_mirrored, column_count, first_row, end_row;
};

#define SAMPLES_PARAMETERS                                                                         \
    global const uchar *bytes, int type, int is_big_endian, int is_mirrored, int column_count,     \
        int first_row, int end_row

#ifdef __ENDIAN_LITTLE__
#define SAMPLES {bytes, type, is_big_endian, is_mirrored, column_count, first_row, end_row}
#else
#define SAMPLES {bytes, type, !is_big_endian, is_mirrored, column_count, first_row, end_row}
#endif

long samples_get_index(const struct samples *samples, int frame, int row, int column)
{
    const long row_index =
        (long)frame * (samples->end_row - samples->first_row) + (row - samples->first_row);
    return row_index * samples->column_count +
           (samples->is_mirrored ? samples->column_count - 1 - column : column);
}

ushort load_bits16(const struct samples *samples, long index)
{
    const ushort bits = ((global const ushort *)samples->bytes)[index];
    return samples->is_swapped ? as_ushort(as_uchar2(bits).s10) : bits;
}

uint load_bits32(const struct samples *samples, long index)
{
    const uint bits = ((global const uint *)samples->bytes)[index];
    return samples->is_swapped ? as_uint(as_uchar4(bits).s3210) : bits;
}

ulong load_bits64(const struct samples *samples, long index)
{
    const ulong bits = ((global const ulong *)samples->bytes)[index];
    return samples->is_swapped ? as_ulong(as_uchar8(bits).s76543210) : bits;
}

float float_from_half(ushort bits)
{
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const float magnitude = exponent == 31  ? NAN
                            : exponent == 0 ? fraction * 0x1p-24f
                                            : as_float((exponent + 112) << 23 | fraction << 13);
    return bits >> 15 ? -magnitude : magnitude;
}

/* Rounds to nearest. Overflow gives infinity, and underflow zero. */
float float_from_double(ulong bits)
{
    const int exponent = (int)(bits >> 52 & 2047) - 1023;
    const float significand = (float)((bits & 0xfffffffffffffUL) | 1UL << 52) * 0x1p-52f;
    const float magnitude = exponent > 127    ? INFINITY
                            : exponent < -126 ? 0.0f
                                              : significand * as_float((exponent + 127) << 23);
    return bits >> 63 ? -magnitude : magnitude;
}

float samples_load(const struct samples *samples, long index)
{
    switch (samples->type) {
    case SAMPLE_UINT8:
        return samples->bytes[index];
    case SAMPLE_INT8:
        return as_char(samples->bytes[index]);
    case SAMPLE_UINT16:
        return load_bits16(samples, index);
    case SAMPLE_INT16:
        return as_short(load_bits16(samples, index));
    case SAMPLE_UINT32:
        return load_bits32(samples, index);
    case SAMPLE_INT32:
        return as_int(load_bits32(samples, index));
    case SAMPLE_UINT64:
        return load_bits64(samples, index);
    case SAMPLE_INT64:
        return as_long(load_bits64(samples, index));
    case SAMPLE_FLOAT16:
        return float_from_half(load_bits16(samples, index));
    case SAMPLE_FLOAT32:
        return as_float(load_bits32(samples, index));
    default:
        return float_from_double(load_bits64(samples, index));
    }
}
