/* A selection of frames or slices. */
#pragma once

#include "base/sizes.h"

/* `count` indices: the entries of `indices`, which the list does not own, or if that is nullptr
 * the sequence first, first + step, ... */
struct index_list {
    size_t count, first, step;
    const size_t *indices;
};

static inline struct index_list index_list_from_range(struct range range)
{
    return (struct index_list){.count = range_get_length(range), .first = range.first, .step = 1};
}

static inline struct index_list index_list_from_array(const size_t *indices, size_t count)
{
    return (struct index_list){.count = count, .indices = indices};
}

static inline size_t index_list_get(struct index_list list, size_t position)
{
    return list.indices ? list.indices[position] : list.first + position * list.step;
}

/* The indices at these positions. */
static inline struct index_list index_list_get_part(struct index_list list, struct range positions)
{
    if (list.indices)
        list.indices += positions.first;
    else
        list.first += positions.first * list.step;
    list.count = range_get_length(positions);
    return list;
}

/* The smallest range that contains a list whose indices do not decrease. */
static inline struct range index_list_get_bounds(struct index_list list)
{
    if (list.count == 0)
        return (struct range){};
    return (struct range){index_list_get(list, 0), index_list_get(list, list.count - 1) + 1};
}

/* How many indices are below `limit`, in a list whose indices do not decrease. */
static inline size_t index_list_count_below(struct index_list list, size_t limit)
{
    size_t low = 0, high = list.count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (index_list_get(list, middle) < limit)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static inline bool index_list_is_range(struct index_list list)
{
    return !list.indices && list.step == 1;
}

/* Whether all its indices are `first`. */
static inline bool index_list_is_constant(struct index_list list)
{
    return !list.indices && list.step == 0;
}
