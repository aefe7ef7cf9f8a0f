/* Removes stripes from finished sinograms, in place and independently of each other. */
#pragma once

#include "preprocess/stripe_remover.h"

void stripes_create(struct stripes *stripes, struct workspace *workspace,
                    const struct recon_params *params, size_t max_row_count);
void stripes_enqueue(const struct stripes *stripes, struct buffer *sinograms, size_t row_count);
