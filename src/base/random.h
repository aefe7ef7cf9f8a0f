/* Reproducible pseudorandom numbers. Not cryptographic. */
#pragma once

#include <stdint.h>

/* SplitMix64, indexed rather than stepped, so that the order of evaluation does not matter. */
static inline uint64_t random_get_bits(uint64_t key, uint64_t index)
{
    uint64_t bits = key + (index + 1) * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}
