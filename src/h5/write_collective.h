/* Fills a stack from h5_reserve_stack by collective H5Dwrite. Every rank makes each call. */
#pragma once

#include "base/sizes.h"
#include "comm/comm.h"

struct h5_collective;

/* Uses MPI-IO only if `comm` has several ranks. `comm` and `path` must outlive the result. */
struct h5_collective *h5_collective_open(const struct comm *comm, const char *path,
                                         const char *dataset_name, struct error *error);

/* `max_image_count` is the same on all ranks; an idle rank passes an empty range. */
bool h5_collective_write(struct h5_collective *stack, struct range images, size_t max_image_count,
                         const void *source, struct error *error);

/* Accepts nullptr. */
bool h5_collective_close(struct h5_collective *stack, struct error *error);
