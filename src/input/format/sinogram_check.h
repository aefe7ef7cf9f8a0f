/* Detects stacks of sinograms that are not labelled as such. */
#pragma once

#include "input/scan_reader.h"

/* Rejects projections from frame files whose pixels vary as those of sinograms do. */
bool sinogram_check_pages(const struct scan_reader *scan_reader, struct error *error);
