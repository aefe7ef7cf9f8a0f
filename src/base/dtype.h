#pragma once

#include <stddef.h>

enum dtype_class { DTYPE_UNSIGNED, DTYPE_SIGNED, DTYPE_FLOAT };

/* How a file stores one number. */
struct dtype {
    enum dtype_class class;
    size_t bytes;
    bool big_endian; /* never for single bytes */
};

constexpr struct dtype DTYPE_UINT16 = {DTYPE_UNSIGNED, 2, false};
constexpr struct dtype DTYPE_FLOAT32 = {DTYPE_FLOAT, 4, false};

static inline bool dtype_equals(struct dtype a, struct dtype b)
{
    return a.class == b.class && a.bytes == b.bytes && a.big_endian == b.big_endian;
}

static inline bool dtype_is_supported(struct dtype dtype)
{
    return dtype.bytes == 2 || dtype.bytes == 4 || dtype.bytes == 8 ||
           (dtype.bytes == 1 && dtype.class != DTYPE_FLOAT);
}

/* Its value in enum sample_type of kernels/common/samples.cl. */
static inline int dtype_get_kernel_number(struct dtype dtype)
{
    const int log2_bytes = __builtin_ctzl(dtype.bytes);
    return dtype.class == DTYPE_FLOAT ? 7 + log2_bytes
                                      : 2 * log2_bytes + (dtype.class == DTYPE_SIGNED);
}

double dtype_decode(struct dtype dtype, const void *stored);

/* Adds each of `count` stored numbers to its element of `sums`. */
void dtype_accumulate_values(struct dtype dtype, const void *stored, size_t count, float *sums);
