#pragma once

#include "device/workspace.h"

/* Some projections of a slice_group as rows of `length` complex floats, a power of two. Row
 * `pair * group.count + slice` holds projections 2 (first_pair + pair) and the next one of that
 * slice, as its real and imaginary parts. */
struct paired_rows {
    const struct buffer *buffer;
    size_t length, first_pair, pair_count;
};
