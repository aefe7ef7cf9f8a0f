/* 64-bit sizes, half-open ranges and checked allocation. */
#pragma once

#include "base/error.h"

#include <stdckdint.h>
#include <stddef.h>
#include <stdint.h>

static_assert(sizeof(size_t) == 8, "tomolith needs a 64-bit platform");

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
constexpr size_t MEBIBYTE = 1 << 20;
constexpr size_t GIBIBYTE = 1 << 30;

struct range {
    size_t first, end;
};

static inline size_t size_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t size_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t size_clamp(size_t value, size_t minimum, size_t maximum)
{
    return size_max(minimum, size_min(value, maximum));
}

static inline size_t divide_up(size_t value, size_t divisor)
{
    return value / divisor + (value % divisor != 0);
}

static inline size_t round_up(size_t value, size_t multiple)
{
    return divide_up(value, multiple) * multiple;
}

/* Saturates at SIZE_MAX, which no limit or allocation accepts. */
static inline size_t size_multiply(size_t a, size_t b)
{
    size_t product;
    return ckd_mul(&product, a, b) ? SIZE_MAX : product;
}

static inline size_t round_up_to_power_of_two(size_t minimum)
{
    size_t power = 1;
    while (power < minimum)
        power *= 2;
    return power;
}

static inline size_t range_get_length(struct range range)
{
    return range.end - range.first;
}

static inline bool range_contains(struct range outer, struct range inner)
{
    return outer.first <= inner.first && inner.end <= outer.end;
}

/* The smallest range that contains both. */
static inline struct range range_get_hull(struct range a, struct range b)
{
    return (struct range){size_min(a.first, b.first), size_max(a.end, b.end)};
}

/* The index-th subrange of `length` within the range; empty past its end. */
static inline struct range range_get_part(struct range range, size_t length, size_t index)
{
    const size_t first = size_min(range.first + index * length, range.end);
    return (struct range){first, size_min(first + length, range.end)};
}

/* Zeroed memory for free(); not nullptr for a count of zero. */
void *allocate_array(size_t count, size_t item_bytes, struct error *error);

/* For printf("%s", format_bytes(n).text): "34.4 GB". */
struct bytes_text {
    char text[24];
};
struct bytes_text format_bytes(size_t bytes);
