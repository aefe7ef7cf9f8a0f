/* One thread's part of a read: some rows of some frames of one dataset. */
#pragma once

#include "input/dataset.h"

constexpr uint32_t ROW_NOT_REQUESTED = UINT32_MAX;

struct read_task {
    const struct dataset_index *dataset_index;
    const struct input_file *file;
    const struct frame *frames; /* of one dataset, by ascending index */
    size_t frame_count;
    struct range rows;     /* as stored; the first and the last are requested */
    const uint32_t *slots; /* for each of `rows`, its row index in a frame of the result */
    size_t first_slot;     /* the slot at `destination` */
    char *destination;
    size_t frame_bytes; /* of the result */
};

bool read_task_run(const struct read_task *task, struct h5_decoder *decoder, struct error *error);

/* Locates the task's chunks, so that reading it later does not wait for the HDF5 lock. */
void read_task_locate_chunks(const struct read_task *task);
