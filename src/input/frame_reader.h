/* Reads rows of frames on the thread pool. Local; any thread. */
#pragma once

#include "base/context.h"
#include "input/dataset.h"

struct read_request {
    const struct context *context;
    const struct dataset_index *dataset_index;
    const struct frame *frames;
    struct index_list frame_indices; /* the requested entries of `frames`; all must be written */
    size_t frame_row_count, row_bytes;
    bool is_upside_down;

    const struct range *rows; /* ascending, disjoint and not empty */
    size_t row_range_count;
    size_t work_bytes; /* limits decoding buffers, if one chunk allows it; 0 for no limit */

    /* The result is [requested frame][requested row][column]. It goes either to `destination`, */
    char *destination;
    /* or in parts to `consume`, from many threads. `frame` and `slots` index the result. */
    bool (*consume)(void *user_data, size_t frame, struct range slots, const char *pixels,
                    struct error *error);
    void *user_data;
};

bool read_request_run(const struct read_request *request, struct error *error);

/* Does the part of the read that needs HDF5 now, so that later reads do not wait for its lock. */
bool read_request_locate_chunks(const struct read_request *request, struct error *error);
