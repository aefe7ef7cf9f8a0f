/* Scores a sweep's slices as they pass, and keeps a crop of each for the contact sheet. */
#pragma once

#include "base/context.h"
#include "geometry/geometry.h"
#include "output/output_types.h"
#include "pipeline/slab_sink.h"

struct contact_sheet;

/* Local. The slices have this geometry's shape, and its centre determines their valid radius. */
struct contact_sheet *contact_sheet_create(const struct context *context,
                                           const struct geometry *geometry, size_t slice_count,
                                           struct error *error);
void contact_sheet_destroy(struct contact_sheet *sheet);

/* Collective. In the first call one rank has slice 0, whose most detailed part becomes the crop. */
bool contact_sheet_choose_crop(struct contact_sheet *sheet, const struct slab *slab,
                               struct error *error);

/* Local; one thread at a time, after contact_sheet_choose_crop. */
bool contact_sheet_add(struct contact_sheet *sheet, const struct slab *slab, struct error *error);

/* Collective. Gives every rank the scores, and returns the index of the sharpest slice. */
size_t contact_sheet_gather(struct contact_sheet *sheet);

/* One for each slice, valid after contact_sheet_gather. */
const double *contact_sheet_get_scores(const struct contact_sheet *sheet);

/* Local, after contact_sheet_gather. */
bool contact_sheet_save(const struct contact_sheet *sheet, const char *title,
                        const struct slice_labels *labels, const char *path, struct error *error);
