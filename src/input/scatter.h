/* A frame source whose frames are partitioned among the ranks. In a prefetch, each rank reads its
 * own frames and sends every other rank its footprint of them. */
#pragma once

#include "base/context.h"
#include "scan/frame_source.h"

struct scatter;

/* Collective, for two or more ranks. This rank reads `own_frames` of each stack from `inner`; if
 * `has_all_frames`, also what was not prefetched. The context and `inner` must outlive it. */
struct scatter *scatter_create(const struct context *context, const struct frame_source *inner,
                               const struct range own_frames[STACK_KINDS], bool has_all_frames,
                               struct error *error);

const struct frame_source *scatter_get_source(const struct scatter *scatter);

/* Local. Both accept nullptr. */
void scatter_release_buffers(struct scatter *scatter);
void scatter_destroy(struct scatter *scatter);
