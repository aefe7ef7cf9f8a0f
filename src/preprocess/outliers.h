/* The outlier stage's filter for a single flat or dark. */
#pragma once

#include "preprocess/image_view.h"

/* Gamma spots are left, because no other frame tells them from the detector's own pattern. */
struct kernel *zinger_filter_create(struct workspace *workspace);
struct range zinger_filter_get_input_rows(const struct recon_params *params, struct range rows);
void zinger_filter_enqueue(struct kernel *kernel, const struct image_view *source,
                           const struct image_view *destination);
