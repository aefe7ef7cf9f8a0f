/* The frames of HDF5 virtual datasets. Sources may be virtual too, so this file and h5_dataset.c
 * are mutually recursive. */
#pragma once

#include "input/dataset.h"

/* Checks every source of a virtual dataset, and points the list's last frames, which are that
 * dataset's, at the sources. Frames that no source covers count as never written. */
bool virtual_dataset_resolve(struct dataset_index *dataset_index, struct dataset *dataset,
                             size_t depth, struct frame_list *list, struct error *error);
