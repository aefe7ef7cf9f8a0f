/* Reads frames from a scan's files, decoding what it must. Local; any thread. Frames are indexed as
 * in reader->lists, and must have been written. */
#pragma once

#include "input/frame_reader.h"
#include "input/scan_reader.h"

struct frame_source file_source_get_frame_source(struct scan_reader *reader);

/* For reads that a frame_region cannot express. The caller sets the rows and the destination. */
struct read_request file_source_create_request(const struct scan_reader *reader,
                                               enum stack_kind stack, struct index_list frames);
