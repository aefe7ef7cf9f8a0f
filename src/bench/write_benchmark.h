/* The time that storage alone needs for a volume. Collective: the ranks share `bytes`, which is
 * rounded up to whole writes. The time includes the sync; the files are removed afterwards. */
#pragma once

#include "base/context.h"
#include "base/sizes.h"

struct write_benchmark {
    size_t bytes;
    double seconds;
};

/* Only collective H5Dwrite calls of 64 MiB to one file. */
bool write_benchmark_run_collective(const struct context *context, const char *directory,
                                    size_t bytes, struct write_benchmark *result,
                                    struct error *error);

/* Only writes of 16 MiB, each thread to its own file. */
bool write_benchmark_run_parallel(const struct context *context, const char *directory,
                                  size_t bytes, struct write_benchmark *result,
                                  struct error *error);
