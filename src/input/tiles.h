/* Assembles the frames of a virtual dataset from rectangular parts of its sources' frames. HDF5
 * visits every mapping on each read, which takes quadratic time and uses one core. */
#pragma once

#include "h5/read_virtual.h"
#include "input/read_task.h"

/* Maps frames of a source to a region of as many frames of the virtual dataset. */
struct tile_mapping {
    struct h5_blocks frames, rows, columns; /* in the virtual dataset */
    struct h5_blocks source_rows, source_columns;
    size_t frame_count, column_count;
    struct frame source_frames[]; /* frame_count entries */
};

struct tile_index *tile_index_create(const struct dataset_index *dataset_index, size_t frame_count,
                                     struct error *error);
void tile_index_destroy(struct tile_index *index);

/* Takes ownership of `mapping`, which is for free(), also on failure. */
bool tile_index_add(struct tile_index *index, struct tile_mapping *mapping, struct error *error);

/* Sets `virtual->chunk` so that a read task decodes each compressed source chunk about once. */
void tile_index_set_chunk_shape(const struct tile_index *index, struct dataset *virtual);

/* read_task_run for a dataset that has a tile index. */
bool tiles_read(const struct read_task *task, struct h5_decoder *decoder, struct error *error);
