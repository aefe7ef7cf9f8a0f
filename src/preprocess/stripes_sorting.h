/* Sorts each column of the sinograms by value: see kernels/stripes/stripes_sorting.cl. */
#pragma once

#include "preprocess/stripe_remover.h"

constexpr int SORTED_COLUMNS_PER_ITEM = 64;

struct column_sorter {
    struct buffer *keys[2]; /* the second only to merge chunks */
    struct kernel *sort, *merge;
};

/* `files` and `options` select a program that includes stripes_sorting.cl. */
struct column_sorter column_sorter_create(struct workspace *workspace,
                                          const struct stripes *stripes, const char *files,
                                          const char *options);

/* Returns the buffer that will hold the keys, as [row][column][rank]. */
const struct buffer *column_sorter_enqueue(const struct column_sorter *sorter,
                                           const struct stripes *stripes,
                                           const struct sinograms *sinograms);
