/* The frames of HDF5 datasets. */
#pragma once

#include "input/dataset_index.h"

/* Appends a dataset's frames. Two dimensions are one frame, or for projections one sinogram. */
bool h5_dataset_add_frames(struct dataset_index *dataset_index, const struct h5_input *input,
                           const char *path, enum stack_kind stack, struct frame_list *list,
                           struct error *error);

/* Likewise for a source of the virtual dataset `parent`, at nesting level `depth`. */
bool h5_dataset_add_source_frames(struct dataset_index *dataset_index, const struct h5_input *input,
                                  const char *path, const struct dataset *parent, size_t depth,
                                  struct frame_list *list, struct error *error);
